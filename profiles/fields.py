"""Marks the model fields that people set. Forms, the API, snapshots and diffs follow the marks."""

from dataclasses import dataclass
from typing import TypeVar

from django.db import models

Field = TypeVar("Field", bound=models.Field)


@dataclass(frozen=True)
class Setting:
    field: models.Field
    versioned: bool
    """Changing it writes a new version."""
    in_snapshot: bool


_declared: list[Setting] = []


def runbook(field: Field) -> Field:
    """Affects how a run behaves."""
    _declared.append(Setting(field, versioned=True, in_snapshot=True))
    return field


def identity(field: Field) -> Field:
    """Affects how the profile is found and shown."""
    _declared.append(Setting(field, versioned=False, in_snapshot=True))
    return field


def routing(field: Field) -> Field:
    """Affects only where, or for whom, a run may start."""
    _declared.append(Setting(field, versioned=False, in_snapshot=False))
    return field


def settings_of(model: type[models.Model]) -> dict[str, Setting]:
    return {setting.field.name: setting for setting in _declared if setting.field.model is model}
