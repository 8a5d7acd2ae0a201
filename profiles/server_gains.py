"""Who can call a server's tools, as soon as it is enabled and none of them is held."""

from dataclasses import dataclass, replace

from capabilities.catalogue import as_tool
from capabilities.mcps.selectors import listed_tools
from capabilities.models import McpServer
from profiles.models import Profile
from profiles.policy.widening import ToolChange, tool_gains
from profiles.resolution import access_under
from profiles.selectors import default_profile

PROFILES_AT_A_TIME = 100


@dataclass(frozen=True)
class Gain:
    profile: Profile | None
    """None is the floor."""
    tools: list[str]


def gains_by(server: McpServer, after: str = "") -> tuple[list[Gain], str | None]:
    """Among the profiles that follow the slug `after`. Also the next `after`, if any are left."""
    workspace = server.workspace
    records = listed_tools(server).filter(enabled=True)
    added = [ToolChange(str(r), None, replace(as_tool(r), unavailable="")) for r in records]
    default = default_profile(workspace)
    rows = list(workspace.profiles.filter(enabled=True, slug__gt=after)[: PROFILES_AT_A_TIME + 1])
    judged, left = rows[:PROFILES_AT_A_TIME], rows[PROFILES_AT_A_TIME:]
    gains = (
        Gain(profile, tool_gains(access_under(default, workspace, profile), added))
        for profile in (judged if after else [None, *judged])
    )
    return [gain for gain in gains if gain.tools], judged[-1].slug if left else None
