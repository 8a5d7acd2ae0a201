from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from agentsettings.workspaces.models.workspace import Workspace

TOOL_CALLED, TOOL_HELD = "tool.called", "tool.held"
# Drift and proposals are for owners alone, and so are the actions that start with this.
OWNERS_ONLY = "governor."
# Longer arguments are stored as this many characters of their JSON.
AUDITED_ARGUMENTS_LENGTH = 4000


class Outcome(models.TextChoices):
    """How a tool call or a check ended."""

    ALLOWED = "allowed"
    UNATTENDED = "unattended"  # Only in rows that earlier releases wrote.
    HELD = "held"
    PROMPTED = "prompted", "Asked in the CLI"
    APPROVED = "approved"
    DENIED = "denied"
    OVER_BUDGET = "over_budget", "Over budget"
    FAILED = "failed"
    PASS = "pass"
    BLOCK = "block"


WENT_AHEAD = frozenset({Outcome.ALLOWED, Outcome.UNATTENDED, Outcome.FAILED})
# Allowed calls are most of the log. An index that leaves them out does not slow them down.
NOTABLE = ~models.Q(outcome=Outcome.ALLOWED.value)
# A machine that was offline delivers these after events that happened later.
LATE = models.Q(arrived_at__isnull=False)
AMENDMENT = models.Q(amends__isnull=False)


class Action(models.TextChoices):
    """Each app lists its audited actions in a subclass, with the wording the log shows."""


def action_wordings() -> dict[str, str]:
    return {value: str(label) for kind in Action.__subclasses__() for value, label in kind.choices}


class AuditEvent(models.Model):
    """Holds labels and plain ids, not foreign keys, so that it outlives what it speaks of."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="audit_events", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)
    arrived_at = models.DateTimeField(null=True, help_text="Only if it was delivered late.")
    actor = models.CharField(max_length=254)
    action = models.CharField(max_length=64)
    target = models.TextField()
    detail = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    run_id = models.BigIntegerField(null=True)
    profile_id = models.BigIntegerField(null=True)
    profile_version = models.PositiveIntegerField(null=True)
    rule = models.TextField(blank=True)
    outcome = models.CharField(max_length=16, blank=True)
    amends = models.BigIntegerField(null=True, help_text="The sealed event whose change this logs.")

    profile_name = ""
    """Filled in by pages that link to the profile, if it still exists."""
    project = repository = ""
    """Those of its run, once `with_places` has filled them in."""

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["workspace", "-id"], name="audit_by_workspace"),
            models.Index(fields=["run_id", "-id"], name="audit_by_run"),
            models.Index(fields=["profile_id", "-id"], name="audit_by_profile"),
            models.Index(
                fields=["workspace", "action", "-id"], condition=NOTABLE, name="audit_by_action"
            ),
            models.Index(
                fields=["workspace", "outcome", "-id"], condition=NOTABLE, name="audit_by_outcome"
            ),
            models.Index(
                fields=["workspace", "actor", "outcome", "-id"],
                condition=NOTABLE,
                name="audit_by_actor",
            ),
            models.Index(fields=["workspace", "created_at"], condition=LATE, name="audit_late"),
            models.Index(fields=["amends"], condition=AMENDMENT, name="audit_amendments"),
        ]

    def __str__(self) -> str:
        return f"{self.actor} {self.wording} {self.target}"

    @property
    def wording(self) -> str:
        return action_wordings().get(self.action, self.action)

    @property
    def rule_name(self) -> str:
        return str(self.detail.get("rule", "")) if self.action.startswith("tool.") else ""

    @property
    def approved_by(self) -> str:
        return str(self.detail.get("approved_by", ""))

    @property
    def is_by_support(self) -> bool:
        """If support staff did it, `rule` holds the reason that they gave."""
        return self.action.startswith("support.")
