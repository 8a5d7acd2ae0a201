"""Finding servers, and what a page says about one without contacting it."""

import shlex
import shutil
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Count, Q, QuerySet

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import TOOL_CALLED
from capabilities.mcps.config import is_stdio, missing_key
from capabilities.mcps.personal import is_personal
from capabilities.models import Health, McpServer, ServerTool
from capabilities.secrets.references import referenced_names
from capabilities.tools import Definition, Kind

RECENT_EVENTS = 20_000

BADGES = {
    Health.UNKNOWN: ("Not connected", ""),
    Health.HEALTHY: ("Healthy", "success"),
    Health.UNREACHABLE: ("Unreachable", "error"),
    Health.NEEDS_SIGN_IN: ("Needs sign-in", "error"),
    Health.MISSING_LAUNCHER: ("Missing launcher", "warning"),
}


def servers_of(workspace: Workspace) -> QuerySet[McpServer]:
    return McpServer.objects.filter(workspace=workspace)


def servers_with_counts(workspace: Workspace) -> QuerySet[McpServer]:
    is_tool = Q(tools__kind=Kind.TOOL)
    listed = Q(tools__withdrawn=False) & (is_tool | Q(beside_agent=False))
    return (
        servers_of(workspace)
        .order_by("name")
        .annotate(
            tool_count=Count("tools", filter=listed & is_tool),
            prompt_count=Count("tools", filter=listed & Q(tools__kind=Kind.PROMPT)),
            resource_lists=Count("tools", filter=listed & Q(tools__kind=Kind.RESOURCES)),
            held_count=Count("tools", filter=listed & Q(tools__held_definition__isnull=False)),
        )
    )


def server_named(actor: Actor, name: str) -> McpServer:
    if server := servers_with_counts(actor.workspace).filter(name=name.lower()).first():
        return server
    raise NotFound(f"There is no MCP server “{name}”.")


def offered_by(server: McpServer) -> QuerySet[ServerTool]:
    """Its records of every kind. A server beside the agent offers only tools."""
    records = server.tools.filter(withdrawn=False)
    return records.filter(kind=Kind.TOOL) if server.beside_agent else records


def listed(server: McpServer, kind: Kind) -> QuerySet[ServerTool]:
    return offered_by(server).filter(kind=kind)


def resources_in(record: ServerTool | None) -> tuple[list[Definition], list[Definition]]:
    """The resources and the templates in a server's resource list, if it has one."""
    lists = record.definition if record and record.definition else {}
    return lists.get("resources", []), lists.get("resourceTemplates", [])


def held_tools(server: McpServer) -> QuerySet[ServerTool]:
    return offered_by(server).filter(held_definition__isnull=False)


def tool_of(server: McpServer, **lookup: Any) -> ServerTool:
    if tool := offered_by(server).filter(**lookup).first():
        return tool
    raise NotFound(f"“{server}” has no such {lookup.get('kind', Kind.TOOL)}.")


def secret_names(workspace: Workspace) -> set[str]:
    return set(workspace.secrets.values_list("name", flat=True))


def taken_secret_names(workspace: Workspace) -> set[str]:
    """The names that have a value, and those that a server refers to and is waiting for."""
    configs = list(servers_of(workspace).values_list("config", flat=True))
    return secret_names(workspace).union(referenced_names(configs))


def missing_secrets(server: McpServer, existing: set[str] | None = None) -> list[str]:
    existing = secret_names(server.workspace) if existing is None else existing
    return [name for name in referenced_names(server.config) if name not in existing]


def still_needed(server: McpServer, existing: set[str] | None = None) -> list[str]:
    """What makes a server "Setup required", each worded to follow "no"."""
    secrets = [f"secret {name}" for name in missing_secrets(server, existing)]
    return [key, *secrets] if (key := missing_key(server.config)) else secrets


def calls_to(server: McpServer) -> QuerySet[AuditEvent]:
    """Searches only recent events, or an idle server's page would read the whole audit log."""
    events = server.workspace.audit_events
    edge = events.values_list("pk", flat=True)[RECENT_EVENTS:].first() or 0
    return events.filter(pk__gt=edge, action=TOOL_CALLED, target__startswith=f"{server.name}.")


@dataclass(frozen=True)
class Status:
    """What a page says about a server, worked out without contacting it."""

    server: McpServer
    existing_secrets: set[str]

    @property
    def secrets(self) -> list[str]:
        return referenced_names(self.server.config)

    @property
    def is_personal(self) -> bool:
        return is_personal(self.server)

    @property
    def endpoint(self) -> str:
        """What Connect would run or contact."""
        config = self.server.config
        if is_stdio(config):
            return shlex.join([config["command"], *config.get("args", [])])
        return str(config.get("url", ""))

    @cached_property
    def needs_setup(self) -> bool:
        return bool(still_needed(self.server, self.existing_secrets))

    @property
    def is_active(self) -> bool:
        return self.server.enabled and not self.needs_setup

    @property
    def needs_connecting(self) -> bool:
        return self.server.connected_at is None or self.server.health != Health.HEALTHY

    @property
    def badge(self) -> tuple[str, str]:
        """A label and its tone."""
        if self.needs_setup:
            return "Setup required", "warning"
        if self._lacks_launcher:
            return BADGES[Health.MISSING_LAUNCHER]
        if self.server.health == Health.UNKNOWN and self.server.connected_at:
            return "Not checked", ""
        return BADGES[Health(self.server.health)]

    @property
    def detail(self) -> str:
        if self._lacks_launcher:
            return f"Install {self.server.config['command']} on the server's host to connect it."
        return self.server.health_detail

    @cached_property
    def _lacks_launcher(self) -> bool:
        config = self.server.config
        if not is_stdio(config):
            return False
        command, path = config["command"], config.get("env", {}).get("PATH")
        is_known_here = "/" not in command and not referenced_names([command, path])
        return is_known_here and shutil.which(command, path=path) is None
