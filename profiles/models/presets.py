from django.db import models

from agentsettings.text import SLUG_LENGTH
from agentsettings.workspaces.models import Workspace
from profiles.validators import validate_long_text


class PromptPreset(models.Model):
    """A base prompt that profiles share by name."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="presets")
    name = models.CharField(max_length=SLUG_LENGTH, help_text="Profiles choose it by this name.")
    text = models.TextField(
        validators=[validate_long_text], help_text="It replaces the CLI's own system prompt."
    )

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="unique_preset")]

    def __str__(self) -> str:
        return self.name
