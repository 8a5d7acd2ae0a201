from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from django.db import models
from django.db.models.expressions import Combinable
from django.db.models.functions import Lower

from agentsettings.workspaces.models import Workspace
from profiles.models.fields import settings_of
from profiles.models.settings import Delegation, Engine, Gates, Identity, Prompt, Reach

HAS_A_CAP = models.Q(monthly_token_cap__isnull=False) | models.Q(monthly_cost_cap_usd__isnull=False)
SORT_COLUMNS: dict[str, Combinable] = {
    "name": Lower("name"),
    # Cut short to fit an index, and without parameters, which would keep SQLite from using it.
    "tags": models.Func("tags", template="substr(CAST(%(expressions)s AS text), 1, 100)"),
    "agent": models.F("default_agent"),
    "mode": models.F("execution_mode"),
    "version": models.F("version"),
    "status": models.F("enabled"),
}


class Profile(Identity, Engine, Prompt, Reach, Gates, Delegation):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="profiles")
    is_workspace_default = models.BooleanField(default=False)
    built_in = models.BooleanField(default=False)
    version = models.PositiveIntegerField(default=1, help_text="Counts runbook changes.")
    revision = models.PositiveIntegerField(default=1, help_text="Counts every change.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    foreign = models.JSONField(
        default=dict, blank=True, help_text="What an import could not carry, by format, for export."
    )

    class Meta:
        ordering = ["slug"]
        permissions = [("run_profile", "Can run the profile")]
        indexes = [
            *(
                models.Index("workspace", column, "slug", name=f"profiles_by_{name}")
                for name, column in SORT_COLUMNS.items()
            ),
            models.Index("workspace", "slug", condition=HAS_A_CAP, name="profiles_with_a_cap"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "slug"], name="unique_profile_slug"),
            models.UniqueConstraint(
                fields=["workspace"],
                condition=models.Q(is_workspace_default=True),
                name="one_default_profile",
            ),
            models.CheckConstraint(
                condition=models.Q(enabled=True) | models.Q(is_workspace_default=False),
                name="default_profile_is_enabled",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: deepcopy(getattr(self, name)) for name in names}

    def assign(self, values: Mapping[str, Any]) -> list[str]:
        """Sets the values, without saving. Returns the versioned settings that this changed."""
        changed = [n for n in VERSIONED if n in values and values[n] != getattr(self, n)]
        for name, value in values.items():
            setattr(self, name, value)
        return changed


SETTINGS = settings_of(Profile)
VERSIONED = [name for name, setting in SETTINGS.items() if setting.versioned]
SNAPSHOT = [name for name, setting in SETTINGS.items() if setting.in_snapshot]
