from django.db import models

from agentsettings.workspaces.models import User, Workspace


class SlackApp(models.Model):
    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="+")
    ciphertext = models.TextField(help_text="The signing secret.")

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

    def __str__(self) -> str:
        return f"Slack request {self.pk}"
