"""Each field that an overlay can set, with its value and where that came from."""

from dataclasses import dataclass
from typing import Any

from agentsettings.workspaces.models import Project, User
from capabilities.catalogue import tools_of
from profiles.models import Profile
from profiles.overlays.layers import Layer, layers_for, narrowed, winner
from profiles.overlays.rules import FIELDS, model_problem
from profiles.policy import natives_offered, offered
from profiles.resolution import resolve_access


@dataclass(frozen=True)
class Resolved:
    value: Any
    origin: str

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)


def resolved_fields(profile: Profile, project: Project | None, person: User) -> dict[str, Resolved]:
    """Once an overlay narrows the allowlist, its value is the tools that are left."""
    layers = layers_for(profile, project, person)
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


def _preference(profile: Profile, layers: list[Layer], name: str) -> Resolved:
    layer = winner(layers, name)
    if layer is None or (
        name == "model" and model_problem(profile, profile.default_agent, layer.values[name])
    ):
        # An overlay's instructions are extra, so the profile has none of that kind.
        own = None if name == "instructions" else getattr(profile, FIELDS[name].name)
        return Resolved(own, "profile")
    return Resolved(layer.values[name], layer.origin)
