"""Effective access: every tool's verdict under a profile, and who gains what a server offers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from django.template.defaultfilters import pluralize
from django.utils.text import get_text_list

from agentsettings.common.autonomy import Effect
from capabilities.inventory import as_tool
from capabilities.mcps.selectors import offered_by
from capabilities.models import McpServer
from capabilities.tools import Kind, Tool
from profiles.access.resolution import access_under
from profiles.access.rulebook import rulebook_of
from profiles.choices import NativeTool
from profiles.models import Profile
from profiles.policy import Access, Verdict, decide, decide_native
from profiles.policy.widening import ToolChange, tool_gains
from profiles.selectors import default_profile

STATES = ("allowed", "asked", "denied")
PROFILES_AT_A_TIME = 100


@dataclass(frozen=True)
class Row:
    """Something in the inventory, or one of the CLI's own tools, as the Access view lists it."""

    name: str
    tier: str
    verdict: Verdict
    destructive: bool = False
    kind: Kind = Kind.TOOL

    @property
    def state(self) -> str:
        if self.verdict.effect is Effect.ALLOW:
            return "allowed"
        return "asked" if self.verdict.effect is Effect.ASK else "denied"

    def matches(self, query: str) -> bool:
        text = f"{self.name} {self.tier}".casefold()
        return all(word in text for word in query.casefold().split())


@dataclass(frozen=True)
class Gain:
    profile: Profile | None
    """None is the floor."""
    by_kind: dict[Kind, list[str]]

    @property
    def names(self) -> list[str]:
        return [name for names in self.by_kind.values() for name in names]

    @property
    def summary(self) -> str:
        """Such as "2 tools, 1 prompt and its resources"."""
        counted = {Kind.TOOL, Kind.PROMPT}
        parts = (
            f"{len(names):,} {kind}{pluralize(names)}" if kind in counted else f"its {kind}"
            for kind, names in self.by_kind.items()
            if names
        )
        return str(get_text_list([*parts], "and"))


def access_rows(access: Access, tools: Iterable[Tool]) -> list[Row]:
    return [
        *(Row(name, "native", decide_native(access, name)) for name in NativeTool.values),
        *(Row(t.name, t.tier, decide(access, t), t.destructive, t.kind) for t in tools),
    ]


def gains_by(server: McpServer, after: str = "") -> tuple[list[Gain], str | None]:
    """Who could use what the server offers, once it is enabled and nothing is held.

    It judges one page of profiles, from the slug `after`, and also returns the next page's `after`.
    """
    workspace = server.workspace
    records = offered_by(server).filter(enabled=True)
    added = [ToolChange(str(r), None, replace(as_tool(r), unavailable="")) for r in records]
    by_kind = {kind: [each for each in added if each.after.kind is kind] for kind in Kind}
    default, rulebook = default_profile(workspace), rulebook_of(workspace)

    def gain_of(profile: Profile | None) -> Gain:
        access = access_under(default, rulebook, workspace, profile)
        return Gain(profile, {kind: tool_gains(access, each) for kind, each in by_kind.items()})

    rows = list(workspace.profiles.filter(enabled=True, slug__gt=after)[: PROFILES_AT_A_TIME + 1])
    judged, left = rows[:PROFILES_AT_A_TIME], rows[PROFILES_AT_A_TIME:]
    gains = map(gain_of, judged if after else [None, *judged])
    return [gain for gain in gains if gain.names], judged[-1].slug if left else None
