"""Overlays, their diagnostics, and each person's active profile."""

from django.db import models

from agentsettings.workspaces.models import Project, User, Workspace
from profiles.models.personal import PersonalProfile
from profiles.models.profile import Profile


class Overlay(models.Model):
    """Belongs to a project or to a person. A field that `values` lacks falls through."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="overlays")
    project = models.ForeignKey(Project, on_delete=models.CASCADE, null=True, related_name="+")
    person = models.ForeignKey(User, on_delete=models.CASCADE, null=True, related_name="+")
    values = models.JSONField(default=dict)

    class Meta:
        ordering = ["project__name"]
        constraints = [
            models.UniqueConstraint(fields=["profile", "project"], name="one_overlay_per_project"),
            models.UniqueConstraint(fields=["profile", "person"], name="one_overlay_per_person"),
            models.CheckConstraint(
                condition=models.Q(project=None) ^ models.Q(person=None),
                name="overlay_has_one_owner",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.profile.slug} for {self.project or self.person}"


class Diagnostic(models.Model):
    """What was wrong with the overlay in a project's checkout when a launch last read it."""

    profile = models.ForeignKey(Profile, on_delete=models.CASCADE, related_name="diagnostics")
    project = models.ForeignKey(Project, on_delete=models.CASCADE, related_name="+")
    message = models.TextField()
    seen_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["profile", "project"], name="one_diagnostic_per_project"
            )
        ]

    def __str__(self) -> str:
        return self.message


class ActiveProfile(models.Model):
    """It names a shared profile or a personal one. With neither, that one has been lost."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+")
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    profile = models.ForeignKey(Profile, on_delete=models.SET_NULL, null=True, related_name="+")
    personal = models.ForeignKey(
        PersonalProfile, on_delete=models.SET_NULL, null=True, related_name="+"
    )
    name = models.TextField(help_text="The profile's, to tell of it once it has been deleted.")
    notice = models.TextField(blank=True, help_text="Why it was reset.")
    warned = models.BooleanField(default=False, help_text="A launch has carried the notice.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "person"], name="one_active_profile")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def shared(self) -> Profile | None:
        """The shared profile that its runs come under."""
        return self.personal.based_on if self.personal else self.profile

    @property
    def handle(self) -> str | None:
        """How a launch names it."""
        if self.personal:
            return self.personal.handle
        return self.profile.slug if self.profile else None
