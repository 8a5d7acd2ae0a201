"""How a model field is declared as a setting of a profile."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from django.core.validators import BaseValidator, MaxValueValidator, MinValueValidator
from django.db import models

Field = TypeVar("Field", bound=models.Field)


@dataclass(frozen=True)
class Setting:
    field: models.Field
    section: "Section"
    versioned: bool
    """Changing it writes a new version."""
    in_snapshot: bool
    overlay: bool = False
    """An overlay may set it."""
    harmless: bool = False
    """No value of it gives a run more access, so the check for widening need not compare it."""
    null_means: str = "Inherit"
    """What pages show in place of null. `empty_means` is the same for an empty list."""
    empty_means: str = "None"


class Section(StrEnum):
    """A heading in the advanced editor. Its methods declare a setting under that heading.

    Their keywords are the optional attributes of `Setting`.
    """

    # The Form view.
    IDENTITY = "Identity"
    APPEARANCE = "Appearance"
    ENGINE = "Engine"
    MODEL_SELECTION = "Model selection"
    PROMPT = "Prompt and capabilities"
    SKILLS = "Skills"
    MEMORY = "Memory policy"
    AUTONOMY = "Autonomy and review"
    DELEGATION = "Delegation"
    RUN_FILES = "Run files and context"
    LIMITS = "Limits"
    PEOPLE = "Who may run it"
    # The Prompt view.
    TEMPLATE = "Template"
    BASE_PROMPT = "Base prompt"
    FOLLOW_UPS = "Follow-ups"
    # The Raw view's two JSON editors, which take JSON settings and optional counts.
    CHECKS = "Checks and retries"
    ROUTING = "Limits and routing"
    NOT_SHOWN = ""

    def runbook(self, field: Field, **marks: Any) -> Field:
        """A setting that affects how a run behaves."""
        return _marked(field, section=self, versioned=True, in_snapshot=True, **marks)

    def identity(self, field: Field, **marks: Any) -> Field:
        """A setting that affects how the profile is found and shown."""
        return _marked(field, section=self, versioned=False, in_snapshot=True, **marks)

    def routing(self, field: Field, **marks: Any) -> Field:
        """A setting that affects only where, or for whom, a run may start."""
        return _marked(field, section=self, versioned=False, in_snapshot=False, **marks)


def settings_of(model: type[models.Model]) -> dict[str, Setting]:
    marked = ((field, vars(field).get("marks")) for field in model._meta.fields)
    return {field.name: Setting(field, **marks) for field, marks in marked if marks}


def between(least: int, most: int) -> list[BaseValidator]:
    return [MinValueValidator(least), MaxValueValidator(most)]


def from_one_to(most: int) -> dict[str, Any]:
    """The options of an optional count."""
    return {"null": True, "blank": True, "validators": between(1, most)}


def _marked(field: Field, **marks: Any) -> Field:
    vars(field)["marks"] = marks  # On the field, so that a model which inherits it keeps them.
    return field
