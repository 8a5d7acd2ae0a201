import re
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from django.core.validators import RegexValidator
from django.db import models

from agentsettings.common import vault
from agentsettings.common.errors import Conflict
from agentsettings.common.masks import is_credential_name, snake_case
from agentsettings.workspaces.models import User, Workspace

SECRET_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
ONE_WORD = r"[A-Z]?[a-z]{1,15}"
# Such as `platform-engineering`, `eu-west-1` or `en-GB`.
WORD = rf"(?:{ONE_WORD}|[A-Z]{{1,12}})\d?"
FEW_WORDS = re.compile(rf"{WORD}(?:(?:[-_ ./:]|, ?)(?:{WORD}|\d{{1,4}})){{0,7}}")
UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}", re.IGNORECASE)
# A secret that was made from a header ends with the header's name, and perhaps a number.
DESCRIPTIVE_NAME = re.compile(
    r"(^|_)(team|tenant|org|organi[sz]ation|department|group|project|workspace|namespace|repo"
    r"|repository|branch|region|zone|env|environment|stage|locale|language|timezone|app|application"
    r"|service|source|role|mode|scopes?|toolsets?|features?|name|title)(_(id|slug))?(_\d+)?$"
)

validate_name = RegexValidator(
    rf"\A{SECRET_NAME}\Z", "Use letters, digits and underscores, such as API_TOKEN."
)

Row = TypeVar("Row", bound=models.Model)


def is_ordinary(name: str, value: str) -> bool:
    """Whether a header or a secret holds only a word, or a few under a name such as `X-Team`."""
    if is_credential_name(name) or UNSPEAKABLE.search(value):
        return False
    is_descriptive = DESCRIPTIVE_NAME.search(snake_case(name))
    return bool(re.fullmatch(FEW_WORDS if is_descriptive else ONE_WORD, value))


class SecretQuerySet(models.QuerySet[Row]):
    def to_mask(self) -> tuple[str, ...]:
        """The values to hide in logs and output. A plain word such as `production` is not one."""
        stored = tuple(self.values_list("name", "ciphertext"))
        return _to_mask(stored, tuple(vault.keys())) if stored else ()


@lru_cache(256)
def _to_mask(stored: tuple[tuple[str, str], ...], _keys: tuple[str, ...]) -> tuple[str, ...]:
    """Remembered until a secret or a key changes, since every audit row asks."""
    values = []
    for name, ciphertext in stored:
        with suppress(Conflict):  # Its key is lost, so nothing can be using it.
            value = vault.decrypt(ciphertext)
            if not is_ordinary(name, value):
                values.append(value)
    return tuple(values)


class Secret(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="secrets")
    name = models.CharField(max_length=128, validators=[validate_name])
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


class PersonalSecret(models.Model):
    """What `${{ personal.NAME }}` stands for in one person's runs."""

    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="personal_secrets"
    )
    person = models.ForeignKey(User, on_delete=models.CASCADE, related_name="+")
    name = models.CharField(max_length=128, validators=[validate_name])
    ciphertext = models.TextField()
    destinations = models.JSONField(
        default=dict,
        blank=True,
        help_text="By each server that may have it: the settings that its person agreed to.",
    )
    updated_at = models.DateTimeField(auto_now=True)

    objects = SecretQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "person", "name"], name="unique_personal_secret_name"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.person}"


def own_secrets_to_mask(workspace_id: int, person: User | None) -> tuple[str, ...]:
    """Only in that person's runs, or a member could blank words out of everyone's results."""
    if person is None or not person.credentials_stamp:  # They have never set one.
        return ()
    return PersonalSecret.objects.filter(workspace_id=workspace_id, person=person).to_mask()
