import re
from contextlib import suppress

from django.core.validators import RegexValidator
from django.db import models

from agentsettings.common import vault
from agentsettings.common.errors import Conflict
from agentsettings.common.masks import is_credential_name
from agentsettings.workspaces.models import Workspace

SECRET_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
ONE_WORD = r"[A-Z]?[a-z]{1,15}"


class SecretQuerySet(models.QuerySet["Secret"]):
    def to_mask(self) -> tuple[str, ...]:
        """The values to hide in logs and output. A plain word such as `production` is not one."""
        values = []
        for name, ciphertext in self.values_list("name", "ciphertext"):
            with suppress(Conflict):  # Its key is lost, so nothing can be using it.
                value = vault.decrypt(ciphertext)
                if is_credential_name(name) or not re.fullmatch(ONE_WORD, value):
                    values.append(value)
        return tuple(values)


class Secret(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="secrets")
    name = models.CharField(
        max_length=128,
        validators=[
            RegexValidator(
                rf"\A{SECRET_NAME}\Z", "Use letters, digits and underscores, such as API_TOKEN."
            )
        ],
    )
    ciphertext = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    objects = SecretQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="unique_secret_name")
        ]

    def __str__(self) -> str:
        return self.name
