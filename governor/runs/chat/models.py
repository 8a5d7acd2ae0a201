from django.db import models

from agentsettings.workspaces.models import User, Workspace
from governor.runs.models import Run


class SlackApp(models.Model):
    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="+")
    ciphertext = models.TextField(help_text="The signing secret.")
    set_by = models.ForeignKey(User, on_delete=models.PROTECT, null=True, related_name="+")
    is_suspended = models.BooleanField(
        default=False, help_text="Someone who knows the secret may no longer use it."
    )

    def __str__(self) -> str:
        return "Slack's signing secret"


class SlackLink(models.Model):
    """Says whom a Slack user's commands act for."""

    app = models.ForeignKey(SlackApp, on_delete=models.CASCADE, related_name="links")
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    team_id = models.CharField(max_length=32)
    user_id = models.CharField(max_length=32)
    label = models.CharField(max_length=250)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["app", "team_id", "user_id"], name="unique_slack_user")
        ]

    def __str__(self) -> str:
        return self.label


class SeenRequest(models.Model):
    """Kept for as long as its signature could be replayed."""

    signature = models.CharField(max_length=67, unique=True)
    seen_at = models.DateTimeField(auto_now_add=True)
    command = models.CharField(max_length=64, blank=True, help_text="A digest of who typed what.")
    run = models.ForeignKey(Run, on_delete=models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Slack request {self.pk}"
