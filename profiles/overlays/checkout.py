"""Judging the overlay files that a launcher found in a project's checkout."""

from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.characters import printable
from agentsettings.common.errors import Conflict
from agentsettings.common.masks import mask
from agentsettings.common.validation import parse_json
from agentsettings.workspaces.models import Project
from profiles.access.overlays import CHECKOUT, Layer
from profiles.models import SETTINGS, Profile
from profiles.overlays.rules import FIELDS, validated

MAX_DIAGNOSTIC = 300


@dataclass(frozen=True)
class Files:
    """None is a file that is not there."""

    overlay: str | None = None
    instructions: str | None = None
    problem: str | None = None
    """Why the launcher could not read them."""


class InvalidOverlay(Conflict):
    """It may have been meant to narrow the run, so the run cannot start without it."""


def checkout_layer(profile: Profile, project: Project, files: Files) -> tuple[Layer, list[str]]:
    """The layer, which is empty if the files do not count, and what to warn of."""
    nothing, what = Layer(CHECKOUT, {}), f"The overlay in .agentsettings/profiles/{profile.slug}"
    profile.diagnostics.filter(project=project).delete()
    if files == Files():
        return nothing, []
    if not project.trusted:
        return nothing, [f"{what} was ignored, because the project “{project}” is not trusted."]
    try:
        return Layer(CHECKOUT, _values(files)), []
    except ValidationError as error:
        cause = printable(" ".join(error.messages))
        message = f"{what} is not valid, so the run cannot start. {cause}"[:MAX_DIAGNOSTIC]
        profile.diagnostics.create(project=project, message=message)
        raise InvalidOverlay(message) from None


def _values(files: Files) -> dict[str, Any]:
    if files.problem:
        raise ValidationError(files.problem)
    if files.overlay is None:
        raise ValidationError("overlay.json is missing.")
    values = parse_json(files.overlay)
    if not isinstance(values, dict):
        raise ValidationError("overlay.json must hold a JSON object.")
    if files.instructions is not None:
        if "instructions" in values:
            raise ValidationError("Both overlay.json and instructions.md give instructions.")
        values["instructions"] = files.instructions
    try:
        return validated(values)
    except ValidationError as error:
        raise ValidationError(list(dict.fromkeys(map(_fault_in, error.message_dict)))) from None


def _fault_in(name: str) -> str:
    """Quotes no value: the file may hold a secret, and every member reads diagnostics."""
    if name in FIELDS:
        return f"The value of {name} is not valid."
    if name in SETTINGS:
        return f"An overlay cannot set {name}."
    return f"Its key “{mask(name, shown=40)[:40]}” is none of {', '.join(FIELDS)}."
