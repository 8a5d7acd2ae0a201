from typing import Any

from django.core.validators import MaxValueValidator
from django.db import models
from django.urls import reverse
from guardian.models import UserObjectPermissionBase

from agentsettings.common.autonomy import LEVEL_CHOICES, OVERRIDES_SCHEMA, Level
from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.common.validation import SchemaField
from agentsettings.workspaces.models.user import User
from agentsettings.workspaces.placement import GROUPS_SCHEMA, validate_branch, validate_repository

MAX_PAUSE_REASON = 300
MAX_OFFLINE_HOURS = 720


class Role(models.TextChoices):
    OWNER = "owner"
    ADMIN = "admin"
    MEMBER = "member"


class SignIn(models.TextChoices):
    """What a workspace requires of its people."""

    ANY = "any", "A password or single sign-on"
    SECOND_FACTOR = "second_factor", "A password with a second factor, or single sign-on"
    SSO = "sso", "Single sign-on only"


class Workspace(models.Model):
    name = models.CharField(max_length=100)
    slug = models.CharField(max_length=SLUG_LENGTH, unique=True, validators=[validate_slug])
    autonomy_level = models.CharField(
        max_length=16, choices=LEVEL_CHOICES, default=Level.TRUSTED.value
    )
    autonomy_overrides = SchemaField(schema=OVERRIDES_SCHEMA, null=True, blank=True)
    deploy_secret = models.CharField(
        max_length=256, blank=True, editable=False, help_text="Hashed."
    )
    audit_retention_days = models.PositiveIntegerField(
        null=True, blank=True, help_text="Null keeps events for ever."
    )
    offline_hours = models.PositiveIntegerField(
        default=24,
        validators=[MaxValueValidator(MAX_OFFLINE_HOURS)],
        help_text="How long a connected machine goes on without the server.",
    )
    sign_in = models.CharField(
        max_length=16, choices=SignIn, default=SignIn.ANY.value, editable=False
    )
    is_example = models.BooleanField(
        default=False, editable=False, help_text="Its history is simulated."
    )
    paused_at = models.DateTimeField(null=True, editable=False)
    paused_by = models.CharField(max_length=254, blank=True, editable=False)
    pause_reason = models.CharField(
        max_length=MAX_PAUSE_REASON,
        blank=True,
        editable=False,
        help_text="Never empty while it is paused.",
    )
    starter_rules_given = models.JSONField(
        default=list,
        blank=True,
        editable=False,
        help_text="Their names. Each is given once, so one that is deleted stays deleted.",
    )
    revision = models.BigIntegerField(
        default=0,
        editable=False,
        help_text="Counts writes, so that readers can cache between them.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["is_example", "name", "id"]
        permissions = [(role.value, f"Is a workspace {role.value}") for role in Role]

    def __str__(self) -> str:
        return self.name

    def url(self, route: str, *args: Any) -> str:
        """The path of one of this workspace's pages."""
        return reverse(route, args=[self.slug, *args])


class Membership(UserObjectPermissionBase):
    """django-guardian's table of permissions on a workspace. Each permission is a role."""

    content_object = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="memberships"
    )

    class Meta(UserObjectPermissionBase.Meta):
        constraints = [
            models.UniqueConstraint(fields=["user", "content_object"], name="one_role_per_member")
        ]

    @property
    def role(self) -> Role:
        return Role(self.permission.codename)


class Project(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="projects")
    name = models.CharField(max_length=SLUG_LENGTH, validators=[validate_slug])
    description = models.CharField(max_length=200, blank=True)
    repository = models.CharField(max_length=500, blank=True, validators=[validate_repository])
    base_branch = models.CharField(max_length=200, blank=True, validators=[validate_branch])
    # By name, since that package imports this one.
    profile = models.ForeignKey(
        "profiles.Profile",
        on_delete=models.RESTRICT,
        null=True,
        blank=True,
        related_name="projects",
        help_text="For its runs that name no profile, if their person has no active one.",
    )
    trusted = models.BooleanField(default=False, help_text="Its checkout may supply overlays.")
    required_worker_groups = SchemaField(schema=GROUPS_SCHEMA, null=True, blank=True)
    autonomy_level = models.CharField(max_length=16, choices=LEVEL_CHOICES, null=True, blank=True)
    autonomy_overrides = SchemaField(schema=OVERRIDES_SCHEMA, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_project_name")
        ]

    def __str__(self) -> str:
        return self.name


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
