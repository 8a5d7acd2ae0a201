"""What hangs off a profile: its versions, its picture, its search text and who may run it."""

from typing import Any

from django.db import models
from django.utils.text import capfirst
from guardian.models import UserObjectPermissionBase

from agentsettings.workspaces.models import Team, Workspace
from profiles.models.profile import SETTINGS, Profile


def label_of(name: str) -> str:
    """A snapshot may name a setting that no longer exists."""
    return capfirst(str(SETTINGS[name].field.verbose_name)) if name in SETTINGS else name


class ProfileVersion(models.Model):
    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    snapshot = models.JSONField()
    changed = models.JSONField(default=list, help_text="The versioned fields that it changed.")
    note = models.CharField(max_length=200, blank=True)
    author = models.CharField(max_length=254)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["profile", "number"], name="unique_version_number")
        ]

    def __str__(self) -> str:
        return f"v{self.number}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("A profile version is immutable.")
        super().save(*args, **kwargs)

    @property
    def changed_labels(self) -> list[str]:
        return [label_of(name) for name in self.changed]


class Avatar(models.Model):
    profile = models.OneToOneField(Profile, on_delete=models.CASCADE, related_name="avatar")
    png = models.BinaryField()

    def __str__(self) -> str:
        return f"Avatar of {self.profile}"


class Original(models.Model):
    """The card or preset that a profile was embedded in. Only an export reads it."""

    profile = models.OneToOneField(Profile, on_delete=models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    content = models.BinaryField()

    class Meta:
        verbose_name = "card or preset kept for export"
        verbose_name_plural = "cards or presets kept for export"

    def __str__(self) -> str:
        return self.name


class SearchText(models.Model):
    """A table of its own, so that a search need not read each profile's long prompts."""

    profile = models.OneToOneField(
        Profile, on_delete=models.CASCADE, primary_key=True, related_name="+"
    )
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+")
    text = models.TextField()

    def __str__(self) -> str:
        return self.text


class ChosenTeam(models.Model):
    """Its members may run a profile that is not open to everyone."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="chosen_teams")
    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "team"], name="chosen_once")]

    def __str__(self) -> str:
        return f"{self.team} for {self.profile}"


class ProfilePermission(UserObjectPermissionBase):
    """django-guardian's table of who may run a profile that is not open to everyone."""

    content_object = models.ForeignKey(
        Profile, on_delete=models.CASCADE, related_name="chosen_people"
    )
