from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.shared.exceptions import MCPError

from agentsettings.workspaces.models import AuditEvent
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision, Status
from governor.inbox.services import decision_take
from governor.runs.lifecycle.ending import run_cancel
from tests.support.library import NAME, Library
from tests.support.mcp import STATELESS_VERSION, RawClient, answering, connected
from tests.support.sdk_server import HANDSHAKE, ask
from tests.support.server import eventually

ASKS = {"autonomy_level": "supervised", "interactive_approvals": True}
VERSIONS = ["2025-11-25", STATELESS_VERSION]
YES = Answer(approves=True)


def until(library, *events):
    eventually(lambda: library.events == list(events))


def test_a_cancelled_call_stops_at_its_server_and_the_next_goes_on(library, join):
    agent = join()
    cancelled, other = agent.start("library__wait"), agent.start("library__wait")
    until(library, "waiting", "waiting")
    cancelled.cancel()
    until(library, "waiting", "waiting", "cancelled")
    agent.result("library__borrow")
    assert other.result(60).content[0].text == "Waited"


@pytest.mark.parametrize("version", VERSIONS)
def test_hanging_up_stops_the_call_at_its_server(server, library, start_run, version):
    client = RawClient(server, start_run().token, version)
    with client.unread("tools/call", name="library__wait"):
        until(library, "waiting")
    until(library, "waiting", "cancelled")


def test_cancelling_the_run_stops_its_call_at_the_server(server, library, start_run, owner):
    launched = start_run()
    client = RawClient(server, launched.token, "2025-11-25")
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(client.request, "tools/call", name="library__wait")
        until(library, "waiting")
        run_cancel(owner, launched.run.pk)
        until(library, "waiting", "cancelled")
        assert "run has ended" in str(reply.result(60))


def test_only_its_own_client_can_cancel_a_request(server, add, start_run):
    library, token = add(Library(HANDSHAKE)), start_run().token
    ours, same_run = (RawClient(server, token, "2025-11-25") for _ in "ab")
    other_run = RawClient(server, start_run().token, "2025-11-25")
    other_run.headers["Mcp-Session-Id"] = ours.headers["Mcp-Session-Id"]
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(ours.request, "tools/call", request_id=7, name="library__wait")
        until(library, "waiting")
        for client, request_id in [(other_run, 7), (same_run, 7), (ours, "7"), (ours, 8)]:
            client.notify("notifications/cancelled", requestId=request_id)
        ours.request("tools/call", name="library__borrow")
        assert reply.result(60)["result"]["content"][0]["text"] == "Waited"


def test_cancelling_a_held_call_withdraws_its_request(server, add, start_run):
    library = add(Library(HANDSHAKE))
    with connected(server, start_run(**ASKS).token, "legacy") as agent:
        call = agent.start("library__borrow")
        eventually(Decision.objects.pending().exists)
        call.cancel()
        eventually(Decision.objects.filter(status=Status.WITHDRAWN).exists)
        assert AuditEvent.objects.get(action="tool.held").outcome == "denied"

        again = agent.start("library__borrow")
        eventually(Decision.objects.pending().exists)
        again.cancel()
    assert library.events == []


def test_a_held_call_stays_while_another_request_waits_for_it(server, add, start_run, admin):
    add(Library(HANDSHAKE))
    client = RawClient(server, start_run(**ASKS).token, "2025-11-25")
    with (
        client.exchange("tools/call", request_id=1, name="library__borrow") as cancelled,
        client.exchange("tools/call", request_id=2, name="library__borrow") as waiting,
    ):
        client.notify("notifications/cancelled", requestId=1)
        list(cancelled)
        decision_take(admin, Decision.objects.pending().get().pk, YES)
        assert next(waiting)["result"]["structuredContent"] == {"answers": []}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hang_up_keeps_the_decision_for_the_repeat(server, add, start_run, admin, version):
    library, client = add(Library(HANDSHAKE)), RawClient(server, start_run(**ASKS).token, version)
    with client.unread("tools/call", name="library__borrow"):
        decision = eventually(Decision.objects.pending().first)
    eventually(Decision.objects.filter(awaited_until=None).exists)

    decision_take(admin, decision.pk, YES)
    assert "structuredContent" in client.request("tools/call", name="library__borrow")["result"]
    assert (library.events, Decision.objects.count()) == (["lent"], 1)


def test_a_timeout_keeps_the_decision_for_the_repeat(add, join, start_run, admin):
    library, agent = add(Library(HANDSHAKE)), join(start_run(**ASKS))
    with pytest.raises(MCPError, match="timed out"):
        agent.call_tool("library__borrow", read_timeout_seconds=0.3)
    eventually(Decision.objects.filter(awaited_until=None).exists)

    decision_take(admin, Decision.objects.pending().get().pk, YES)
    agent.result("library__borrow")
    assert (library.events, Decision.objects.count()) == (["lent"], 1)


def test_cancelling_the_run_stops_an_approved_call_too(server, add, start_run, owner, era):
    library = Library(era)
    library.tool(library.wait, writes=True)
    add(library)
    launched = start_run(**ASKS)
    with RawClient(server, launched.token, "2025-11-25").unread("tools/call", name="library__wait"):
        decision_take(owner, eventually(Decision.objects.pending().first).pk, YES)
        until(library, "waiting")
        run_cancel(owner, launched.run.pk)
        until(library, "waiting", "cancelled")


def test_a_call_that_waits_for_an_answer_ends_with_its_run(server, library, start_run, owner):
    launched = start_run()
    client = RawClient(server, launched.token, STATELESS_VERSION, {"elicitation": {}})
    client.request("tools/call", name="library__borrow", arguments={"questions": [NAME]})
    run_cancel(owner, launched.run.pk)
    eventually(AuditEvent.objects.filter(action="tool.called", outcome="failed").exists)
    assert library.events == []


def test_hanging_up_after_an_answer_stops_the_call_at_its_server(server, add, start_run):
    async def reserve(context):
        await ask(context, "name", NAME)
        return await library.wait(context)

    library = Library(HANDSHAKE)
    library.tool(reserve)
    add(library)
    client = RawClient(server, start_run().token, STATELESS_VERSION, {"elicitation": {}})
    answer = answering(client.request("tools/call", name="library__reserve"), {"action": "decline"})
    with client.unread("tools/call", name="library__reserve", **answer):
        until(library, "waiting")
    until(library, "waiting", "cancelled")
