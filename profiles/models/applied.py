from django.db import models

from agentsettings.workspaces.models import Workspace


class AppliedFiles(models.Model):
    """How `apply` left each thing, so that it can tell what was changed in another way since."""

    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="+")
    things = models.JSONField(
        default=dict,
        help_text="By folder: its fingerprint, and that of the export that the files began as.",
    )

    def __str__(self) -> str:
        return f"files applied to {self.workspace}"
