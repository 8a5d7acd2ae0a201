"""The gateway's side of calls that a relay makes beside the agent."""

from typing import Any

import mcp_types as types

from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import TOOL_CALLED, Outcome
from governor.gateway import auditing, results
from governor.gateway.calls import Admitted
from governor.gateway.sessions import Session
from governor.runner.relay.protocol import Ticket


def ticket_for(admitted: Admitted) -> types.CallToolResult:
    tool = admitted.call.tool
    server, _, name = tool.name.partition(".")
    ticket = Ticket(
        id=admitted.event_id,
        server=server,
        tool=name,
        definition=dict(tool.definition),
        was_held=admitted.approval is not None,
    )
    return results.success(dict(ticket))


def record_failure(session: Session, report: dict[str, Any]) -> types.CallToolResult:
    """The agent holds the relay's token too, so this reaches only the run's own relayed calls."""
    ticket_id, error = report.get("id"), report.get("error")
    if type(ticket_id) is not int or not isinstance(error, str):
        return results.error("Give the ticket's id and the error.")
    admitted = AuditEvent.objects.filter(
        pk=ticket_id,
        run_id=session.run.pk,
        action=TOOL_CALLED,
        outcome=Outcome.ALLOWED,
    )
    event = admitted.first()
    if event is None or event.target.partition(".")[0] not in (session.access.relayed or ()):
        return results.error("This run has no such ticket.")
    auditing.record_failure(event.pk, error, session.toolbox.secrets)
    return results.success({"recorded": True})
