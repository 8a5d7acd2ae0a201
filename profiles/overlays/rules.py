"""What an overlay may hold, and where each field's value comes from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from agentsettings.common.validation import require_storable
from agentsettings.workspaces.models import Project, User
from capabilities.agents import agent_choices
from capabilities.inventory import tools_of
from profiles.access.overlays import Layer, layers_for, narrowed, winner
from profiles.access.resolution import resolve_access
from profiles.catalog import Catalog
from profiles.choices import ModelPolicy
from profiles.cleaning import canonical
from profiles.models import SETTINGS, Profile
from profiles.policy import natives_offered, offered

# In an overlay the model is only a preference, so its key is not called fixed_model.
RENAMED = {"fixed_model": "model"}
FIELDS = {
    RENAMED.get(name, name): setting.field for name, setting in SETTINGS.items() if setting.overlay
}
# A personal profile has a prompt of its own, which no overlay's instructions replace.
PERSONAL_FIELDS = {name: field for name, field in FIELDS.items() if name != "instructions"} | {
    "visible_skills": SETTINGS["visible_skills"].field
}
Fields = Mapping[str, "models.Field[Any, Any]"]


@dataclass(frozen=True)
class Resolved:
    value: Any
    origin: str

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)


def validated(values: Mapping[str, Any], fields: Fields = FIELDS) -> dict[str, Any]:
    """Drops null and blank values, so the profile's own apply. An empty list is kept."""
    kept, errors = {}, {}
    for name, value in values.items():
        try:
            kept[name] = _clean(name, value, fields)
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
        return f"It is not a current model of {dict(agent_choices()).get(agent, agent)}."
    return None


def require_usable_model(
    profile: Profile, before: Mapping[str, Any], after: Mapping[str, Any]
) -> None:
    """One that was saved earlier may stay, so that it never stops another change."""
    is_new = after.get("model") not in {None, before.get("model")}
    if is_new and (why := model_problem(profile, profile.default_agent, after["model"])):
        raise ValidationError({"model": why})


def resolved_fields(profile: Profile, project: Project | None, person: User) -> dict[str, Resolved]:
    return resolved_under(profile, project, layers_for(profile, project, person))


def resolved_under(
    profile: Profile, project: Project | None, layers: list[Layer]
) -> dict[str, Resolved]:
    """Once a layer narrows the allowlist, its value is the tools that are left."""
    fields = {name: _preference(profile, layers, name) for name in FIELDS}
    access = narrowed(resolve_access(profile.workspace, profile, project), layers)
    fields["capability_allowlist"] = Resolved(
        [tool.name for tool in offered(access, tools_of(profile.workspace))]
        if winner(layers, "capability_allowlist")
        else list(access.grants),
        narrowing(access.grants_origin.removeprefix("the "), layers, "capability_allowlist"),
    )
    fields["native_tools"] = Resolved(
        natives_offered(access), narrowing("profile", layers, "native_tools")
    )
    return fields


def narrowing(origin: str, layers: list[Layer], name: str) -> str:
    by = dict.fromkeys(f"the {layer.origin}" for layer in layers if name in layer.values)
    return f"{origin}, narrowed by {' and '.join(by)}" if by else origin


def _clean(name: str, value: Any, fields: Fields) -> Any:
    if name not in fields:
        raise ValidationError(f"An overlay cannot set this. It can set {', '.join(fields)}.")
    if value is None:
        return None
    field = fields[name]
    require_storable(value)
    if not isinstance(field, models.JSONField):
        if not isinstance(value, str):
            raise ValidationError("Must be text.")
        if not value.strip():
            return None
    return field.clean(canonical(field.name, value), None)


def _preference(profile: Profile, layers: list[Layer], name: str) -> Resolved:
    layer = winner(layers, name)
    if layer is None or (
        name == "model" and model_problem(profile, profile.default_agent, layer.values[name])
    ):
        # An overlay's instructions add to the profile's, so without one there are none to show.
        own = None if name == "instructions" else getattr(profile, FIELDS[name].name)
        return Resolved(own, "profile")
    return Resolved(layer.values[name], layer.origin)
