from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models


class User(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(
        unique=True, error_messages={"unique": "This address already has an account."}
    )
    email_verified = models.BooleanField(
        default=False,
        help_text="Mail, single sign-on or the server's operator has vouched for the address.",
    )
    name = models.CharField(max_length=100, blank=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False, help_text="May open Django admin.")
    has_host_trust = models.BooleanField(
        default=False, help_text="May set up what runs on, or reaches into, the server's host."
    )
    sso_issuer = models.CharField(max_length=500, null=True, blank=True, editable=False)
    sso_subject = models.CharField(max_length=255, null=True, blank=True, editable=False)
    credentials_stamp = models.BigIntegerField(
        default=0,
        db_default=0,
        editable=False,
        help_text="Replaced when their own credentials for MCP servers change, to outdate caches.",
    )
    confirmed_until = models.DateTimeField(
        null=True, editable=False, help_text="When the identity provider's last word runs out."
    )
    has_second_factor = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    USERNAME_FIELD = "email"

    objects = BaseUserManager["User"]()

    class Meta:
        ordering = ["email"]
        constraints = [
            models.UniqueConstraint(
                fields=["sso_issuer", "sso_subject"], name="one_user_per_identity"
            )
        ]

    def __str__(self) -> str:
        return self.email

    @property
    def label(self) -> str:
        """For whoever is about to trust this person by their address."""
        return self.email if self.email_verified else f"{self.email} (unverified)"

    @property
    def uses_sso(self) -> bool:
        return bool(self.sso_issuer == settings.OIDC_ISSUER)

    @property
    def domain(self) -> str:
        return self.email.rpartition("@")[2]
