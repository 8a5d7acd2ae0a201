from typing import Any

from django.db import models

from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.models import Project, Workspace
from capabilities.models.capability import new_stamp
from profiles.models.profile import Profile
from profiles.policy.rules import Rule
from profiles.policy.rules.rule import LONGEST_PATTERN

TERMS = ("name", "effect", "tools", "when", "unless", "reason", "approver", "mode")
"""What a rule says, apart from where it applies. The policy validates these."""


class Origin(models.TextChoices):
    """What wrote a rule, and so may rewrite it."""

    STARTER = "starter"
    IMPORT = "import"


class StoredRule(models.Model):
    """With neither a project nor a profile, it applies to every run in the workspace."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="rules", db_index=False
    )
    # Never SET_NULL, which would turn one profile's rule into everybody's.
    project = models.ForeignKey(
        Project, on_delete=models.CASCADE, null=True, blank=True, related_name="rules"
    )
    profile = models.ForeignKey(
        Profile, on_delete=models.CASCADE, null=True, blank=True, related_name="rules"
    )
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    effect = models.CharField(max_length=8)
    tools = models.JSONField(default=list)
    when = models.JSONField(default=dict, blank=True)
    unless = models.JSONField(default=dict, blank=True)
    reason = models.TextField(blank=True)
    approver = models.CharField(max_length=LONGEST_PATTERN, default="admin")
    mode = models.CharField(max_length=8, default="enforce")
    origin = models.CharField(
        max_length=8, choices=Origin, blank=True, help_text="Empty once a person has changed it."
    )
    stamp = models.BigIntegerField(
        default=new_stamp, editable=False, help_text="Every save replaces it, to outdate caches."
    )
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name = "rule"
        ordering = ["name"]
        indexes = [models.Index(fields=["workspace", "stamp"], name="stamps_of_rules")]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_rule_name")
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.stamp = new_stamp()
        if fields := kwargs.get("update_fields"):
            kwargs["update_fields"] = [*fields, "stamp"]
        super().save(*args, **kwargs)

    def terms(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TERMS}

    def as_json(self) -> dict[str, Any]:
        """The whole rule, as the API and the audit log show it, and as the services take it."""
        return self.terms() | {
            "project": self.project.name if self.project else None,
            "profile": self.profile.slug if self.profile else None,
        }

    def as_rule(self) -> Rule:
        return Rule.from_json(self.terms())
