"""Effective access: every tool's verdict under a profile, and who can call a server's tools."""

from dataclasses import dataclass, replace

from agentsettings.common.autonomy import Effect
from capabilities.inventory import as_tool
from capabilities.mcps.selectors import offered_by
from capabilities.models import McpServer
from capabilities.tools import Tool
from profiles.access.resolution import access_under
from profiles.choices import NativeTool
from profiles.models import Profile
from profiles.policy import Access, Verdict, decide, decide_native
from profiles.policy.widening import ToolChange, tool_gains
from profiles.selectors import default_profile

STATES = ("allowed", "asked", "denied")
PROFILES_AT_A_TIME = 100


@dataclass(frozen=True)
class Row:
    """One of the gateway's tools or of the CLI's own, as the Access view lists it."""

    name: str
    tier: str
    verdict: Verdict
    destructive: bool = False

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
    tools: list[str]


def access_rows(access: Access, tools: list[Tool]) -> list[Row]:
    return [
        *(Row(name, "native", decide_native(access, name)) for name in NativeTool.values),
        *(Row(tool.name, tool.tier, decide(access, tool), tool.destructive) for tool in tools),
    ]


def gains_by(server: McpServer, after: str = "") -> tuple[list[Gain], str | None]:
    """Who could call the server's tools once it is enabled and none of them is held.

    It judges one page of profiles, from the slug `after`, and also returns the next page's `after`.
    """
    workspace = server.workspace
    records = offered_by(server).filter(enabled=True)
    added = [ToolChange(str(r), None, replace(as_tool(r), unavailable="")) for r in records]
    default = default_profile(workspace)
    rows = list(workspace.profiles.filter(enabled=True, slug__gt=after)[: PROFILES_AT_A_TIME + 1])
    judged, left = rows[:PROFILES_AT_A_TIME], rows[PROFILES_AT_A_TIME:]
    gains = (
        Gain(profile, tool_gains(access_under(default, workspace, profile), added))
        for profile in (judged if after else [None, *judged])
    )
    return [gain for gain in gains if gain.tools], judged[-1].slug if left else None
