"""What a run has beyond its profile's access, because of how it was launched."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from capabilities.models import McpServer
from capabilities.tools import Tool
from profiles.policy import Access
from profiles.policy.access import RUN_FILES

PERMISSION_PROMPTS = "a headless Claude Code run whose native tools ask"
DELEGATED = "a run that another delegated a task to"
JUDGING = "a run that was started to judge another"


def servers_beside(tools: Iterable[Tool]) -> dict[str, dict[str, Any]]:
    """The config of each server that these tools need beside the agent. None can hold a secret."""
    servers = McpServer.objects.filter(pk__in={t.server_id for t in tools if t.beside_agent})
    return {server.name: server.config for server in servers}


def access_of_run(access: Access, plan: Mapping[str, Any]) -> Access:
    flags = {"prompts_to_inbox": PERMISSION_PROMPTS, "judges": JUDGING, "delegated": DELEGATED}
    switches = access.switches | {switch for flag, switch in flags.items() if plan.get(flag)}
    if plan.get("judges"):
        switches -= {RUN_FILES}
    relayed = frozenset(plan.get("beside_agent", ()))
    return replace(access, switches=switches, relayed=relayed)
