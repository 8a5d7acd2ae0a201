"""One pending decision for each upstream tool that is held as new or changed."""

from typing import Any

from agentsettings.workspaces.access import Actor
from capabilities.mcps.pinning import tool_accept
from capabilities.models import McpServer, ServerTool
from capabilities.tools import is_same
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision, Status
from governor.inbox.services import decision_raise, withdraw


class ToolChange(Kind):
    name, label = "tool_change", "Tool change"
    is_proposal = True

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves:
            server_id, _, name = decision.subject.partition("/")
            tool = ServerTool.objects.get(server_id=int(server_id), name=name)
            tool_accept(actor, tool, seen=decision.payload["after"])


def follow_hold(tool: ServerTool) -> None:
    subject, held = f"{tool.server_id}/{tool.name}", tool.held_definition
    earlier = Decision.objects.filter(kind=ToolChange.name, subject=subject)
    if held is None:
        withdraw(earlier, "The tool is no longer held.")
        return
    withdraw(earlier, "The tool changed again.")
    rejected = earlier.currently(Status.REJECTED)
    if not any(is_same(decision.payload["after"], held) for decision in rejected):
        decision_raise(
            ToolChange,
            f"{tool} is new" if tool.definition is None else f"{tool} has changed",
            workspace_id=tool.server.workspace_id,
            subject=subject,
            payload={
                "server": tool.server.name,
                "tool": str(tool),
                "tier": tool.tier,
                "before": tool.definition,
                "after": held,
            },
        )


def forget_server(instance: McpServer, **_: Any) -> None:
    changes = Decision.objects.filter(workspace=instance.workspace_id, kind=ToolChange.name)
    withdraw(changes.filter(subject__startswith=f"{instance.pk}/"), "The server was deleted.")
