"""Who can call a server's tools, as soon as it is enabled and none of them is held."""

from dataclasses import dataclass, replace

from capabilities.catalogue import as_tool
from capabilities.mcps.selectors import listed_tools
from capabilities.models import McpServer
from capabilities.tools import Tool
from profiles.models import Profile
from profiles.policy import offered
from profiles.resolution import access_under
from profiles.selectors import default_profile


@dataclass(frozen=True)
class Gain:
    profile: Profile | None
    """None is the floor."""
    tools: list[Tool]


def gains_by(server: McpServer) -> list[Gain]:
    workspace = server.workspace
    records = listed_tools(server).filter(enabled=True)
    tools = [replace(as_tool(record), unavailable="") for record in records]
    default = default_profile(workspace)
    gains = (
        Gain(profile, offered(access_under(default, workspace, profile), tools))
        for profile in [None, *Profile.objects.filter(workspace=workspace, enabled=True)]
    )
    return [gain for gain in gains if gain.tools]
