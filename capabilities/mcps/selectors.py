from typing import Any

from django.db.models import Count, Q, QuerySet

from agentsettings.errors import NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import AuditEvent, Workspace
from agentsettings.workspaces.models.audit import TOOL_CALLED
from capabilities.models import McpServer, ServerTool
from capabilities.references import referenced_names

RECENT_EVENTS = 20_000


def servers_of(workspace: Workspace) -> QuerySet[McpServer]:
    return McpServer.objects.filter(workspace=workspace)


def servers_with_counts(workspace: Workspace) -> QuerySet[McpServer]:
    listed = Q(tools__withdrawn=False)
    return (
        servers_of(workspace)
        .order_by("name")
        .annotate(
            tool_count=Count("tools", filter=listed),
            held_count=Count("tools", filter=listed & Q(tools__held_definition__isnull=False)),
        )
    )


def server_named(actor: Actor, name: str) -> McpServer:
    if server := servers_with_counts(actor.workspace).filter(name=name.lower()).first():
        return server
    raise NotFound(f"There is no MCP server “{name}”.")


def listed_tools(server: McpServer) -> QuerySet[ServerTool]:
    return server.tools.filter(withdrawn=False)


def tool_of(server: McpServer, **lookup: Any) -> ServerTool:
    if tool := listed_tools(server).filter(**lookup).first():
        return tool
    raise NotFound(f"“{server}” has no such tool.")


def secret_names(workspace: Workspace) -> set[str]:
    return set(workspace.secrets.values_list("name", flat=True))


def missing_secrets(server: McpServer, existing: set[str] | None = None) -> list[str]:
    """What makes a server "Setup required"."""
    existing = secret_names(server.workspace) if existing is None else existing
    return [name for name in referenced_names(server.config) if name not in existing]


def calls_to(server: McpServer) -> QuerySet[AuditEvent]:
    """Only among the latest events, or an idle server would have the whole log read."""
    events = server.workspace.audit_events
    edge = events.values_list("pk", flat=True)[RECENT_EVENTS:].first() or 0
    return events.filter(pk__gt=edge, action=TOOL_CALLED, target__startswith=f"{server.name}.")
