from django.db import models

from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.workspaces.models import User, Workspace
from profiles import validators
from profiles.models.profile import Profile

# No shared profile's slug has a slash, so neither kind can ever take the other's launches.
PERSONAL_PREFIX = "me/"


class PersonalProfile(models.Model):
    """A named layer over a shared profile. Its runs are the shared profile's, only narrowed."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="+")
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    based_on = models.ForeignKey(
        Profile, on_delete=models.CASCADE, related_name="personal_profiles"
    )
    name = models.CharField(max_length=100)
    slug = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    color = models.CharField(max_length=7, validators=[validators.validate_color])
    png = models.BinaryField(null=True, blank=True)
    prompt = models.TextField(blank=True, validators=[validators.validate_long_text])
    values = models.JSONField(default=dict, blank=True, help_text="Like an overlay's.")

    class Meta:
        ordering = ["slug"]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "person", "slug"], name="unique_personal_profile_slug"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def handle(self) -> str:
        """What its person types to launch it."""
        return PERSONAL_PREFIX + self.slug
