"""What an overlay may hold, whichever way it came in."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from agentsettings.validation import require_storable
from profiles.canonical import canonical
from profiles.catalog import Catalog
from profiles.choices import Agent, ModelPolicy
from profiles.models import SETTINGS, Profile

# An overlay prefers a model. Only the profile can fix one.
RENAMED = {"fixed_model": "model"}
FIELDS = {
    RENAMED.get(name, name): setting.field for name, setting in SETTINGS.items() if setting.overlay
}
REFUSED = f"An overlay cannot set this. It can set {', '.join(FIELDS)}."


def validated(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is null or blank, which falls through. An empty list is a value."""
    kept, errors = {}, {}
    for name, value in values.items():
        try:
            kept[name] = _clean(name, value)
        except ValidationError as error:
            errors[name] = error
    if errors:
        raise ValidationError(errors)
    return {name: value for name, value in kept.items() if value is not None}


def model_problem(profile: Profile, agent: str, model: str) -> str | None:
    """Why an overlay's model cannot be used. It never quotes the model."""
    if profile.model_policy == ModelPolicy.FIXED:
        return f"The profile is fixed to {profile.fixed_model}."
    entry = Catalog(profile.workspace).find(agent, model)
    if entry is None or entry.retired:
        return f"It is not a current model of {Agent(agent).label}."
    return None


def _clean(name: str, value: Any) -> Any:
    if name not in FIELDS:
        raise ValidationError(REFUSED)
    if value is None:
        return None
    field = FIELDS[name]
    require_storable(value)
    if not isinstance(field, models.JSONField):
        if not isinstance(value, str):
            raise ValidationError("Must be text.")
        if not value.strip():
            return None
    return field.clean(canonical(field.name, value), None)
