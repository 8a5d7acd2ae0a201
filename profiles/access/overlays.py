"""Applying overlays. The last one to set a preference wins, and each one's limits all apply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentsettings.workspaces.models import Project, User
from profiles.models import PersonalProfile, Profile
from profiles.policy import Access, Limit
from profiles.policy.skills import SkillAccess

CHECKOUT, PROJECT, PERSONAL = "checkout overlay", "project overlay", "personal overlay"
PERSONAL_PROFILE = "personal profile"
TOOL_LIMITS = ("capability_allowlist", "native_tools")
LIMITS = (*TOOL_LIMITS, "visible_skills")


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


def layer_of(personal: PersonalProfile | None) -> Layer:
    """It goes above the overlays. One that is gone leaves nothing, so a deletion widens no run."""
    nothing: dict[str, Any] = {name: [] for name in LIMITS}
    return Layer(PERSONAL_PROFILE, personal.values if personal else nothing)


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
    limiting = limits_of(layers)
    limits = (
        Limit(f"the {layer.origin}", *map(_as_set, map(layer.values.get, TOOL_LIMITS)))
        for layer in limiting
    )
    skills = narrowed_skills(access.skills, limiting)
    return replace(access, limits=(*access.limits, *limits), skills=skills)


def narrowed_skills(skills: SkillAccess, layers: Iterable[Layer]) -> SkillAccess:
    for layer in layers:
        if "visible_skills" in layer.values:
            skills = skills.kept_to(layer.values["visible_skills"])
    return skills


def _as_set(names: list[str] | None) -> frozenset[str] | None:
    return None if names is None else frozenset(name.lower() for name in names)
