"""An MCP server's folder. It leaves out health, host trust and pinned definitions.

Those are true only of the deployment that connected the server.
"""

from functools import partial
from typing import Any

from agentsettings.workspaces.access import Actor
from capabilities.mcps.presets import matches_a_preset
from capabilities.mcps.selectors import servers_of
from capabilities.mcps.services import server_delete, server_disable
from capabilities.models import McpServer
from capabilities.secrets.references import referenced_names
from profiles.formats import drafts
from profiles.formats.drafts import ARRIVES_DISABLED, REPLACED
from profiles.formats.native import folders
from profiles.formats.native.folders import BOOLEAN, STRING, FolderReader, FolderWriter
from profiles.formats.reading import Destination, Draft, Kind, Outcome, Status

FIELDS = {
    **dict.fromkeys(["name", "label", "description", "group"], STRING),
    "config": {"type": "object"},
    "beside_agent": BOOLEAN,
}
TOOL_FIELDS = {"tier": STRING, "destructive": BOOLEAN, "enabled": BOOLEAN}
TOOL = folders.record_of(TOOL_FIELDS)
TOOLS = {"type": "object", "maxProperties": 2000, "additionalProperties": TOOL}


def is_as_shipped(server: McpServer) -> bool:
    starts_enabled = not referenced_names(server.config)
    return (
        matches_a_preset(server) and server.enabled == starts_enabled and not server.tools.exists()
    )


def write(server: McpServer) -> dict[str, bytes]:
    document = _values(server) | {"enabled": server.enabled, "tools": _tools(server)}
    return FolderWriter(Kind.MCP, server.name).finish(document)


def _values(server: McpServer) -> dict[str, Any]:
    return {name: getattr(server, name) for name in FIELDS}


def _tools(server: McpServer) -> dict[str, Any]:
    return {tool.pop("name"): tool for tool in server.tools.values("name", *TOOL_FIELDS)}


def _read(folder: FolderReader, into: Destination) -> Draft:
    return Draft(folder.document["name"], partial(_save, into.actor, **folder.document))


def _save(actor: Actor, *, enabled: bool, tools: dict[str, Any], **values: Any) -> Outcome:
    existing = servers_of(actor.workspace).filter(name=values["name"]).first()
    if existing is None:
        return Status.CREATED, _add(actor, values, tools)

    is_unused_preset = existing.built_in and not existing.connected_at
    differences = _differences(existing, values, tools)
    if not differences and (enabled or not existing.enabled):
        stays_off = enabled and not existing.enabled
        return Status.UNCHANGED, [ARRIVES_DISABLED] if stays_off else []
    if not is_unused_preset:
        drafts.require_unused(existing, differences or ["being disabled"])
    if not differences:
        server_disable(actor, existing.name)
        return Status.UPDATED, ["Disables it."]
    if is_unused_preset and _values(existing) == values:
        return Status.UPDATED, _set_tools(server_disable(actor, existing.name), tools)
    if not existing.built_in:
        server_delete(actor, existing.name)
    notes = _add(actor, values, tools)
    return Status.UPDATED, [REPLACED, *notes]


def _differences(server: McpServer, values: dict[str, Any], tools: dict[str, Any]) -> list[str]:
    own = _tools(server)
    fields = [name for name, value in values.items() if value != getattr(server, name)]
    return fields + [f"the tool {name}" for name in tools if tools[name] != own.get(name)]


def _add(actor: Actor, values: dict[str, Any], tools: dict[str, Any]) -> list[str]:
    server, notes = drafts.add_server(actor, values)
    return [*_set_tools(server, tools), *notes]


def _set_tools(server: McpServer, tools: dict[str, Any]) -> list[str]:
    drafts.set_tools(server, tools)
    held = ["Once it is connected, accept its tools. They keep the file's tiers."] if tools else []
    return [ARRIVES_DISABLED, *held]


FORMAT = folders.format_of(Kind.MCP, _read, FIELDS | {"enabled": BOOLEAN, "tools": TOOLS})
