"""Saving an imported MCP server, whichever format it came from."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentsettings.errors import Conflict
from capabilities.mcps.config import Config
from capabilities.models import McpServer, ServerTool
from capabilities.references import referenced_names
from profiles.formats.notes import naming

REPLACED = "Replaces a server that was never connected."
ARRIVES_DISABLED = "It is disabled until you enable it."


def require_unused(server: McpServer, differences: list[str]) -> None:
    if server.enabled or server.connected_at:
        raise Conflict(
            f"The file differs from “{server.name}” in {', '.join(differences)}. An import changes "
            "no server that is enabled or has been connected, so make the change on the MCPs tab."
        )


def set_tools(server: McpServer, settings: Mapping[str, Mapping[str, Any]]) -> None:
    """Recorded as withdrawn tools, whose settings wait for the server to list them."""
    tools = [ServerTool(server=server, name=n, withdrawn=True, **s) for n, s in settings.items()]
    for tool in tools:
        tool.clean_fields(exclude=["server", "definition", "held_definition"])
    server.tools.all().delete()
    ServerTool.objects.bulk_create(tools)


def secret_notes(server: McpServer, written: Config, known: set[str]) -> Iterator[str]:
    """`written` is the file's config, and `known` the secrets from before it was saved."""
    asked_for = set(referenced_names(written))
    moved = set(referenced_names(server.config)) - asked_for
    yield from naming("Credentials in the file became secrets", sorted(moved))
    yield from naming("Once enabled, it is given these existing secrets", sorted(asked_for & known))
    yield from naming("Needs secrets before it can be enabled", sorted(asked_for - known))
