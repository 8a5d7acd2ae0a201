from django.db import models
from django.db.models import Q

from agentsettings.workspaces.models import User, Workspace
from capabilities.models.capability import McpServer


class OAuthGrant(models.Model):
    """A person's sign-in to an MCP server: for their own runs, or for everyone's."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="oauth_grants")
    server = models.ForeignKey(McpServer, on_delete=models.CASCADE, related_name="oauth_grants")
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    for_workspace = models.BooleanField(default=False)
    ciphertext = models.TextField(help_text="Its tokens, and all that refreshing them needs.")
    more_scopes = models.TextField(
        blank=True, help_text="Those that the server has missed, for the next sign-in to ask for."
    )
    refused_at = models.DateTimeField(
        null=True, blank=True, help_text="When the server last asked for a new sign-in."
    )
    refreshing_until = models.DateTimeField(
        null=True, blank=True, help_text="A worker is refreshing it, and the others wait."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["server", "person"], name="one_grant_for_a_person"),
            models.UniqueConstraint(
                fields=["server"], condition=Q(for_workspace=True), name="one_grant_for_a_workspace"
            ),
        ]

    def __str__(self) -> str:
        return f"the sign-in of {self.person.email} to {self.server.name}"
