from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.db import models


class User(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(
        unique=True, error_messages={"unique": "This address already has an account."}
    )
    name = models.CharField(max_length=100, blank=True)
    is_active = models.BooleanField(default=True)
    is_staff = models.BooleanField(default=False, help_text="May open Django admin.")
    has_host_trust = models.BooleanField(
        default=False, help_text="May set up what runs on, or reaches into, the server's host."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    USERNAME_FIELD = "email"

    objects = BaseUserManager["User"]()

    class Meta:
        ordering = ["email"]

    def __str__(self) -> str:
        return self.email
