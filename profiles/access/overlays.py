"""Applying overlays. The last one to set a preference wins, and each one's limits all apply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentsettings.workspaces.models import Project, User
from profiles.models import Profile
from profiles.policy import Access, Limit

CHECKOUT, PROJECT, PERSONAL = "checkout overlay", "project overlay", "personal overlay"
LIMITS = ("capability_allowlist", "native_tools")


@dataclass(frozen=True)
class Layer:
    origin: str
    values: Mapping[str, Any]


def layers_for(
    profile: Profile | None, project: Project | None, person: User | None = None
) -> list[Layer]:
    """The stored overlays that apply, weakest first."""
    if profile is None:
        return []
    owners = [(PROJECT, "project", project), (PERSONAL, "person", person)]
    return [
        Layer(origin, overlay.values)
        for origin, kind, owner in owners
        if owner and (overlay := profile.overlays.filter(**{kind: owner}).first())
    ]


def winner(layers: Sequence[Layer], name: str) -> Layer | None:
    return next((layer for layer in reversed(layers) if name in layer.values), None)


def limits_of(layers: Iterable[Layer]) -> list[Layer]:
    """The layers that narrow access, without their preferences."""
    cut = (
        Layer(layer.origin, {name: layer.values[name] for name in LIMITS if name in layer.values})
        for layer in layers
    )
    return [layer for layer in cut if layer.values]


def narrowed(access: Access, layers: Iterable[Layer]) -> Access:
    limits = (
        Limit(f"the {layer.origin}", *map(_as_set, map(layer.values.get, LIMITS)))
        for layer in limits_of(layers)
    )
    return replace(access, limits=(*access.limits, *limits))


def _as_set(names: list[str] | None) -> frozenset[str] | None:
    return None if names is None else frozenset(name.lower() for name in names)
