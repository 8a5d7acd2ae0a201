"""Marks the model fields that people set. Forms, the API, snapshots and diffs follow the marks."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.validators import BaseValidator, MaxValueValidator, MinValueValidator
from django.db import models

Field = TypeVar("Field", bound=models.Field)


@dataclass(frozen=True)
class Setting:
    field: models.Field
    versioned: bool
    """Changing it writes a new version."""
    in_snapshot: bool
    overlay: bool = False
    """An overlay may set it."""


def runbook(field: Field, *, overlay: bool = False) -> Field:
    """Affects how a run behaves."""
    return _marked(field, versioned=True, in_snapshot=True, overlay=overlay)


def identity(field: Field, *, overlay: bool = False) -> Field:
    """Affects how the profile is found and shown."""
    return _marked(field, versioned=False, in_snapshot=True, overlay=overlay)


def routing(field: Field) -> Field:
    """Affects only where, or for whom, a run may start."""
    return _marked(field, versioned=False, in_snapshot=False)


def settings_of(model: type[models.Model]) -> dict[str, Setting]:
    marked = ((field, vars(field).get("marks")) for field in model._meta.fields)
    return {field.name: Setting(field, **marks) for field, marks in marked if marks}


def between(least: int, most: int) -> list[BaseValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


def from_one_to(most: int) -> dict[str, Any]:
    """The options of an optional count."""
    return {"null": True, "blank": True, "validators": between(1, most)}


def _marked(field: Field, **marks: bool) -> Field:
    vars(field)["marks"] = marks  # On the field, so that a model which inherits it keeps them.
    return field
