from datetime import timedelta

from django.db import models

from agentsettings.workspaces.models import ApiToken, User, Workspace
from agentsettings.workspaces.models.credentials import Credential

# Each use of a machine's credential gives it this long again.
MACHINE_LIFETIME = timedelta(days=90)


class Machine(Credential):
    """A person's computer, as `agentsettings connect` describes it. It can only have sessions."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="machines")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="machines")
    api_token = models.ForeignKey(
        ApiToken,
        on_delete=models.SET_NULL,
        null=True,
        related_name="machines",
        help_text="What connected it. It outlives that token, unless that is revoked.",
    )
    key = models.CharField(max_length=100, help_text="Tells it from its person's other machines.")
    name = models.CharField(max_length=100)
    system = models.CharField(max_length=100)
    version = models.CharField(max_length=100)
    clients = models.JSONField(default=dict, help_text="The version of each, by name.")
    last_seen_at = models.DateTimeField(null=True, help_text="Null until its first check-in.")

    class Meta(Credential.Meta):
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user", "key"], name="unique_machine")
        ]

    def __str__(self) -> str:
        return self.name
