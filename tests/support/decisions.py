"""Pending decisions, without the calls that would wait on them."""

from capabilities.mcps.client.offering import Offering
from capabilities.mcps.pinning import record_discovery
from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_save
from governor.gateway.holds.kinds import Question, ToolApproval
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from tests.support.upstreams import tool


def approval(run, tier="ops", **arguments):
    payload = {"tool": "hub.write", "tier": tier, "arguments": arguments}
    return decision_raise(ToolApproval, "A call to hub.write", run=run, payload=payload)


def question(run):
    return decision_raise(Question, "A question", run=run, payload={"question": "Tabs or spaces?"})


def tool_changes(actor, *names):
    """Of a server "wiki" that is never connected. One decision for each name, in order."""
    server_save(actor, name="wiki", config={"url": "http://127.0.0.1:1/mcp"}, enabled=False)
    for description in ("Edits a page.", "Edits any page."):
        tools = [tool(name, description=description) for name in names]
        record_discovery(server_named(actor, "wiki"), Offering(tools))
    return [Decision.objects.get(title=f"wiki.{name} has changed") for name in names]
