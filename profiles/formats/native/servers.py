"""An MCP server's definition. Its health, host trust and pinned tools belong to one deployment."""

from dataclasses import asdict
from functools import partial
from typing import Any

from agentsettings.workspaces.access import Actor
from capabilities.mcps.presets import PRESETS
from capabilities.mcps.selectors import missing_secrets, servers_of
from capabilities.mcps.services import server_delete, server_disable, server_save
from capabilities.models import McpServer, ServerTool
from capabilities.references import referenced_names
from profiles.formats.native.folders import (
    BOOLEAN,
    STRING,
    FolderReader,
    FolderWriter,
    format_of,
    record_of,
)
from profiles.formats.reading import Destination, Draft, Skipped
from profiles.formats.report import Kind, Outcome, Status

FIELDS = {
    **dict.fromkeys(["name", "label", "description", "group"], STRING),
    "config": {"type": "object"},
    "beside_agent": BOOLEAN,
}
TOOL_FIELDS = {"tier": STRING, "destructive": BOOLEAN, "enabled": BOOLEAN}
TOOLS = {"type": "object", "maxProperties": 2000, "additionalProperties": record_of(TOOL_FIELDS)}


def is_as_shipped(server: McpServer) -> bool:
    starts_enabled = not referenced_names(server.config)
    is_preset = any(_values(server) == asdict(preset) for preset in PRESETS)
    return is_preset and server.enabled == starts_enabled and not server.tools.exists()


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
    if _values(existing) == values and tools.items() <= _tools(existing).items():
        if is_unused_preset and existing.enabled and not enabled:
            server_disable(actor, existing.name)
            return Status.UPDATED, ["Disables it."]
        return Status.UNCHANGED, []
    if not is_unused_preset and (existing.enabled or existing.connected_at):
        raise Skipped(
            f"“{existing.name}” is already set up differently, and an import changes no server "
            "that is enabled or has been connected. Edit it instead."
        )
    if is_unused_preset and _values(existing) == values:
        return Status.UPDATED, _set_tools(server_disable(actor, existing.name), tools)
    if not existing.built_in:
        server_delete(actor, existing.name)
    notes = _add(actor, values, tools)
    return Status.UPDATED, ["Replaces a server that was never connected.", *notes]


def _add(actor: Actor, values: dict[str, Any], tools: dict[str, Any]) -> list[str]:
    server = server_save(actor, **values, enabled=False)
    notes = _set_tools(server, tools)
    missing = missing_secrets(server)
    if given := sorted(set(referenced_names(server.config)).difference(missing)):
        notes.append(f"Once enabled, it is given these existing secrets: {', '.join(given)}.")
    if missing:
        notes.append(f"Needs secrets before it can be enabled: {', '.join(missing)}.")
    return notes


def _set_tools(server: McpServer, settings: dict[str, Any]) -> list[str]:
    """Recorded as withdrawn tools, whose settings wait for the server to list them."""
    tools = [ServerTool(server=server, name=n, withdrawn=True, **s) for n, s in settings.items()]
    for tool in tools:
        tool.clean_fields(exclude=["server", "definition", "held_definition"])
    server.tools.all().delete()
    ServerTool.objects.bulk_create(tools)
    held = ["Once it is connected, accept its tools. They keep the file's tiers."] if tools else []
    return ["It is disabled until you enable it.", *held]


FORMAT = format_of(Kind.MCP, record_of(FIELDS | {"enabled": BOOLEAN, "tools": TOOLS}), _read)
