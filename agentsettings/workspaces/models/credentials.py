from typing import Self

from django.db import models
from django.utils import timezone

from agentsettings.workspaces.models.user import User
from agentsettings.workspaces.models.workspace import Role, Workspace


class Scope(models.TextChoices):
    READ = "read", "Read: look at settings and runs"
    RUN = "run", "Run: also launch runs"
    ADMIN = "admin", "Admin: everything your role allows"


class CredentialQuerySet(models.QuerySet):
    def usable(self) -> Self:
        return self.filter(ended_at=None, expires_at__gt=timezone.now())


class Credential(models.Model):
    """A secret that was shown once. Only its digest is kept."""

    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = CredentialQuerySet.as_manager()

    class Meta:
        abstract = True
        ordering = ["-id"]

    def end(self) -> None:
        self.ended_at = timezone.now()
        self.save(update_fields=["ended_at"])


class ApiToken(Credential):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="api_tokens")
    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=8, choices=Scope)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta(Credential.Meta):
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name


class ServiceToken(Credential):
    SCOPES = [(Scope.READ.value, "Read: plan"), (Scope.ADMIN.value, "Admin: also export and apply")]

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="service_tokens"
    )
    issued_by = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+")
    name = models.CharField(max_length=100)
    scope = models.CharField(max_length=8, choices=SCOPES)
    host_trusted = models.BooleanField(default=False)
    last_used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name

    @property
    def has_host_trust(self) -> bool:
        """It only borrows its issuer's."""
        lender = self.issued_by if self.host_trusted else None
        return lender is not None and lender.is_active and lender.has_host_trust


class Invitation(Credential):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="invitations")
    invited_by = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    email = models.EmailField(blank=True)
    role = models.CharField(max_length=8, choices=Role)
    mailed = models.BooleanField(
        default=False, help_text="Its link went only to the address, so using it proves that."
    )

    def __str__(self) -> str:
        return self.email or "anyone with the link"


class LoginRequest(Credential):
    """A terminal asking for an API token. The secret is the terminal's, the code a person's."""

    code = models.CharField(max_length=9, unique=True)
    machine = models.CharField(max_length=100)
    address = models.CharField(max_length=64)
    scope = models.CharField(max_length=8, choices=Scope)
    answered_by = models.ForeignKey(
        User, null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )
    # Answered with no workspace means denied.
    workspace = models.ForeignKey(
        Workspace, null=True, blank=True, on_delete=models.CASCADE, related_name="+"
    )

    def __str__(self) -> str:
        return self.machine
