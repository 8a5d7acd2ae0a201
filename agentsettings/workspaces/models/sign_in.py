"""The secrets that signing in depends on. They are a person's, whatever their workspaces."""

from django.db import models

from agentsettings.workspaces.models.user import User


class RefreshToken(models.Model):
    """What the identity provider is asked with, to confirm the person again."""

    user = models.OneToOneField(User, on_delete=models.CASCADE, related_name="+")
    ciphertext = models.TextField()
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"the single sign-on token of {self.user}"


class FactorSecret(models.Model):
    """allauth would keep it inside JSON, where key rotation and backup do not look."""

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    ciphertext = models.TextField()

    def __str__(self) -> str:
        return f"the second factor of {self.user}"
