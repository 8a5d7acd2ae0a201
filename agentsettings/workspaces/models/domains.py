from django.db import models

from agentsettings.workspaces.models.user import User
from agentsettings.workspaces.models.workspace import Workspace


class OpenDomain(models.Model):
    """Anyone with a verified address at this domain may join the workspace as a member."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="open_domains")
    name = models.CharField(max_length=253)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["name", "workspace"], name="unique_open_domain")
        ]

    def __str__(self) -> str:
        return self.name


class Removal(models.Model):
    """Someone whom an admin removed. Only an invitation lets them back in."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="removals")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="one_removal")]

    def __str__(self) -> str:
        return f"{self.user} from {self.workspace}"
