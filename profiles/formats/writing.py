"""What every format's writer uses. `exporting.WRITERS` lists the formats."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from agentsettings.common.autonomy import Effect
from profiles.choices import BasePrompt, NativeTool
from profiles.formats.notes import naming
from profiles.models import SETTINGS, Profile
from profiles.models.rules import Origin
from profiles.policy import grants
from profiles.policy.rules import Mode, Rule
from profiles.prompt.templates import instructions_of


@dataclass(frozen=True)
class Exported:
    files: dict[str, bytes]
    """By relative path, with forward slashes."""
    notes: list[str] = field(default_factory=list)
    """What the format could not carry."""


def settings_in_use(profile: Profile, *, besides: Collection[str]) -> list[str]:
    """The settings that differ from a blank profile's. Only the baseline grant counts as blank."""
    blank = Profile()
    if profile.capability_allowlist == [grants.BASELINE]:
        blank.capability_allowlist = [grants.BASELINE]
    others = (name for name in SETTINGS if name not in besides)
    return [name for name in others if getattr(profile, name) != getattr(blank, name)]


def own_restrictions(profile: Profile) -> list[Rule]:
    """Its rules that stop calls. A format that cannot hold one leaves out the tools it binds."""
    enforced = profile.rules.filter(mode=Mode.ENFORCE).exclude(effect=Effect.ALLOW)
    return [rule.as_rule() for rule in enforced]


def natives_bound_by(rules: Collection[Rule]) -> set[str]:
    """A rule about files or hosts binds the shell too."""
    bound = {name for name in NativeTool.values if any(r.names(f"native.{name}") for r in rules)}
    return bound | {"shell"} if bound else bound


def shared_rules_left_out(profile: Profile) -> Iterator[str]:
    shared = profile.workspace.rules.filter(profile=None, mode=Mode.ENFORCE)
    names = shared.exclude(origin=Origin.STARTER).values_list("name", flat=True)
    return naming("Not carried over: the workspace's and projects' rules", names)


def joined_prompt(profile: Profile, instructions: str) -> str:
    """Other systems have one prompt, where a profile has a base, a persona and instructions."""
    parts = (_custom_base(profile), profile.persona, instructions)
    return "\n\n".join(part for part in parts if part.strip())


def flat_prompt(profile: Profile) -> str:
    """The joined prompt with its template filled in, for a format that has no templates."""
    return joined_prompt(profile, instructions_of(profile).text)


def take_out_own_parts(values: dict[str, Any], profile: Profile) -> None:
    """Undoes `joined_prompt` in imported values.

    Otherwise, importing a profile's own export would repeat its base prompt and persona.
    """
    filled_in = instructions_of(profile).text
    if "instructions" in values:
        for part in (_custom_base(profile), profile.persona):
            values["instructions"] = _without_opening(values["instructions"], part)
        is_flat = not values.get("instructions_are_template")
        was_flattened = is_flat and profile.instructions_are_template
        if was_flattened and values["instructions"].strip() == filled_in.strip():
            del values["instructions"]
            values.pop("instructions_are_template", None)
    elif base := values.get("custom_base_prompt"):
        for part in (filled_in, profile.persona):
            base = _without_ending(base, part)
        values["custom_base_prompt"] = base
        if not base:
            del values["base_prompt"], values["custom_base_prompt"]


def _custom_base(profile: Profile) -> str:
    return profile.custom_base_prompt if profile.base_prompt == BasePrompt.CUSTOM else ""


def _without_opening(text: str, part: str) -> str:
    pattern = rf"\A\s*{re.escape(part.strip())}[^\S\n]*(\n+|\Z)"
    return re.sub(pattern, "", text) if part.strip() else text


def _without_ending(text: str, part: str) -> str:
    rest = text.rstrip().removesuffix(part.strip()).rstrip(" \t")
    return rest.rstrip() if not rest or rest.endswith("\n") else text
