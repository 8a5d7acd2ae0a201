import uuid
from typing import Self

from django.db import models

from agentsettings.workspaces.models.user import User
from agentsettings.workspaces.models.workspace import Workspace

MAX_TEAM_NAME = 200
MAX_PROVIDER_NAME = 256


class Team(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="teams")
    name = models.CharField(max_length=MAX_TEAM_NAME)
    group = models.CharField(
        max_length=MAX_PROVIDER_NAME,
        blank=True,
        help_text="Members whom single sign-on lists in this group are in the team.",
    )
    scim_id = models.UUIDField(
        null=True, blank=True, editable=False, help_text="While SCIM keeps it."
    )
    external_id = models.CharField(max_length=MAX_PROVIDER_NAME, blank=True, editable=False)
    members: "models.ManyToManyField[User, TeamMember]" = models.ManyToManyField(
        User, through="TeamMember", related_name="teams"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_team_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def source(self) -> str:
        return "scim" if self.scim_id else "sso" if self.group else "manual"


class TeamMember(models.Model):
    """A person stays until neither an admin nor the identity provider wants them in the team."""

    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="places")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    by_hand = models.BooleanField(default=False)
    by_provider = models.BooleanField(default=False)

    class Meta:
        ordering = ["user__email"]
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_place_in_team")]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class ClaimedGroup(models.Model):
    """A group that single sign-on last listed for a person. A team that names it later has them."""

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="claimed_groups")
    name = models.CharField(max_length=MAX_PROVIDER_NAME)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "user"], name="one_claim_of_group")]

    def __str__(self) -> str:
        return self.name


class ScimToken(models.Model):
    """What the identity provider sends. Only its digest is kept."""

    workspace = models.OneToOneField(Workspace, on_delete=models.CASCADE, related_name="scim_token")
    issued_by = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = "SCIM token"

    def __str__(self) -> str:
        return f"SCIM token of {self.workspace}"


class ScimUserQuerySet(models.QuerySet["ScimUser"]):
    def naming(self, user: User) -> Self:
        """Those that are about this person."""
        by_address = models.Q(email=user.email) | models.Q(user_name=user.email)
        return self.filter(models.Q(user=user) | (by_address & models.Q(user=None)))


class ScimUser(models.Model):
    """What one workspace's provider says of a person. Their account is not its to change."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="scim_users")
    user = models.ForeignKey(
        User,
        on_delete=models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="From when they are first a member. It holds if either address changes.",
    )
    scim_id = models.UUIDField(default=uuid.uuid4)
    user_name = models.CharField(max_length=MAX_PROVIDER_NAME, help_text="In lower case.")
    email = models.CharField(max_length=MAX_PROVIDER_NAME, blank=True, db_index=True)
    external_id = models.CharField(max_length=MAX_PROVIDER_NAME, blank=True)
    attributes = models.JSONField(default=dict, help_text="To give back as they were sent.")
    active = models.BooleanField(default=True)
    groups = models.ManyToManyField(Team, related_name="scim_users")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects = ScimUserQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        verbose_name = "SCIM user"
        constraints = [
            models.UniqueConstraint(
                fields=["user_name", "workspace"], name="unique_scim_user_name"
            ),
            models.UniqueConstraint(fields=["workspace", "scim_id"], name="unique_scim_user_id"),
        ]

    def __str__(self) -> str:
        return self.user_name
