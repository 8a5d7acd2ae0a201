"""One pending decision for each tool, prompt or set of instructions that is held."""

from typing import Any

from agentsettings.workspaces.access import Actor
from capabilities.mcps.pinning import tool_accept
from capabilities.models import McpServer, ServerTool
from capabilities.tools import Kind as ToolKind
from capabilities.tools import is_same
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision, Status
from governor.inbox.services import decision_raise, withdraw


class ToolChange(Kind):
    name, label = "tool_change", "Tool change"
    is_proposal = True

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        if answer.approves:
            owner, _, name = decision.subject.partition("/")
            server_id, _, kind = owner.partition(":")
            records = ServerTool.objects.filter(server_id=int(server_id))
            tool = records.get(kind=kind or ToolKind.TOOL, name=name)
            tool_accept(actor, tool, seen=decision.payload["after"])


def follow_hold(tool: ServerTool) -> None:
    owner = tool.server_id if tool.kind == ToolKind.TOOL else f"{tool.server_id}:{tool.kind}"
    subject, held = f"{owner}/{tool.name}", tool.held_definition
    earlier = Decision.objects.filter(kind=ToolChange.name, subject=subject)
    if held is None:
        withdraw(earlier, "It is no longer held.")
        return
    withdraw(earlier, "It changed again.")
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
                "kind": tool.kind,
                "tier": tool.tier,
                "before": tool.definition,
                "after": held,
            },
        )


def forget_server(instance: McpServer, **_: Any) -> None:
    changes = Decision.objects.filter(workspace=instance.workspace_id, kind=ToolChange.name)
    withdraw(changes.filter(subject__regex=f"^{instance.pk}[/:]"), "The server was deleted.")
