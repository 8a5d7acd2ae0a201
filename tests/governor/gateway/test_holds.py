import asyncio
import threading
from datetime import timedelta

import httpx2
import pytest
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces.models import AuditEvent, Workspace
from capabilities.mcps.services import tool_update
from governor.gateway.models import HeldCall
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runs.lifecycle.ending import run_cancel
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.races import race, winners
from tests.support.server import eventually, serving

ASKS = {
    "capability_allowlist": ["supacloud.full"],
    "autonomy_level": "supervised",
    "interactive_approvals": True,
}
YES = Answer(approves=True)


def pending():
    return eventually(Decision.objects.pending().first)


def times_asked(count):
    eventually(lambda: AuditEvent.objects.filter(action="tool.held").count() == count)


def said(call):
    return call.result(30).content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_approved_call_runs_once_and_the_next_asks_anew(connect, admin, hub, upstream, mode):
    agent = connect(mode, **ASKS)
    call = agent.start("hub__write", n=1)
    assert (pending().payload["arguments"], upstream.calls) == ({"n": 1}, [])
    decision_take(admin, pending().pk, YES)
    assert (said(call), upstream.calls) == ("write done", [("write", {"n": 1})])
    assert "admin@example.com approved it" in AuditEvent.objects.get(outcome="allowed").rule

    again = agent.start("hub__write", n=1)
    decision_take(admin, pending().pk, Answer(approves=False, note="Once is enough."))
    assert said(again) == "admin@example.com rejected this: Once is enough."
    assert len(upstream.calls) == 1


def test_an_approval_is_bound_to_its_arguments(connect, admin, hub, upstream):
    agent = connect(**ASKS)
    same = [agent.start("hub__write", a=1, b=2), agent.start("hub.write", b=2, a=1)]
    times_asked(2)
    first, other = pending(), agent.start("hub__write", a=9)
    times_asked(3)
    decision_take(admin, first.pk, YES)
    assert [said(call) for call in same] == ["write done"] * 2
    assert (len(upstream.calls), other.done()) == (1, False)
    other.cancel()


def test_a_request_expires_and_cannot_be_approved_late(connect, admin, hub, upstream):
    call, decision = connect(**ASKS).start("hub__write"), pending()
    Decision.objects.update(expires_at=timezone.now())
    assert "expired" in said(call)
    with pytest.raises(Conflict, match="already expired"):
        decision_take(admin, decision.pk, YES)
    assert upstream.calls == []


def test_of_two_admins_one_decides(connect, owner, admin, hub, upstream):
    call, decision = connect(**ASKS).start("hub__write"), pending()
    results = race(*(lambda a=a: decision_take(a, decision.pk, YES) for a in (owner, admin)))
    assert (len(winners(results)), said(call), len(upstream.calls)) == (1, "write done", 1)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_retry_after_a_restart_meets_the_same_decision(owner, hub, upstream, mode):
    token = launch(owner, make_profile(owner, **ASKS)).token
    headers = {"Authorization": f"Bearer {token}", "Accept": "text/event-stream"}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hub__write"}}
    with (
        serving() as first,
        httpx2.stream("POST", f"{first}/mcp", json=call, headers=headers, trust_env=False),
    ):
        decision = pending()
    decision_take(owner, decision.pk, YES)
    assert upstream.calls == []
    with serving() as second, connected(second, token, mode) as agent:
        agent.result("hub__write")
    assert (len(upstream.calls), Decision.objects.count()) == (1, 1)


@pytest.mark.parametrize(
    ("mode", "for_rest_of_run", "change"),
    [
        ("auto", False, {}),
        ("legacy", False, {}),
        ("auto", True, {}),
        ("auto", False, {"autonomy_level": "trusted"}),
    ],
)
def test_a_client_that_hangs_up_mid_call_gets_the_stored_result(
    server, owner, hub, upstream, mode, for_rest_of_run, change, monkeypatch
):
    # However soon it all happens.
    monkeypatch.setattr("governor.gateway.transport.exchange.WATCH_AFTER_SECONDS", 60)

    async def slowly(context, arguments):
        await asyncio.to_thread(hung_up.wait, 30)
        return {"content": [{"type": "text", "text": "Shipped"}]}

    hung_up, upstream.handlers["write"] = threading.Event(), slowly
    token = launch(owner, make_profile(owner, **ASKS)).token
    with connected(server, token, mode) as agent:
        call = agent.start("hub__write")
        answer = Answer(approves=True, for_rest_of_run=for_rest_of_run)
        approval = decision_take(owner, pending().pk, answer)
        eventually(lambda: upstream.calls)
        call.cancel()
    profile_update(owner, approval.profile, change)
    with connected(server, token, mode) as agent:
        hung_up.set()
        eventually(HeldCall.objects.exclude(result=None).exists)
        assert (said(agent.start("hub__write")), len(upstream.calls)) == ("Shipped", 1)


def test_after_a_crash_mid_call_the_outcome_is_unknown(connect, admin, hub, upstream):
    call, decision = connect(**ASKS).start("hub__write"), pending()
    HeldCall.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    decision_take(admin, decision.pk, YES)
    assert ("outcome unknown" in said(call), upstream.calls) == (True, [])


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"enabled": False}, "Pinned agent profile is unavailable or disabled"),
        ({"capability_allowlist": ["hub.read"]}, "not granted"),
    ],
)
def test_access_is_checked_again_after_approval(connect, admin, hub, upstream, change, refusal):
    call, decision = connect(**ASKS).start("hub__write"), pending()
    profile_update(admin, decision.profile, change)
    decision_take(admin, decision.pk, YES)
    assert (refusal in said(call), upstream.calls) == (True, [])


def test_the_budget_is_checked_before_asking_and_again_after(connect, admin, hub, upstream):
    agent = connect(**ASKS, ops_per_task=1)
    calls = [agent.start("hub__write", n=n) for n in range(2)]
    times_asked(2)
    for decision in Decision.objects.all():
        decision_take(admin, decision.pk, YES)
    assert sorted(call.result(30).is_error for call in calls) == [False, True]
    assert "budget of 1" in agent.refusal("hub__write", n=3)
    assert (len(upstream.calls), Decision.objects.count()) == (1, 2)


def test_a_tool_can_be_approved_for_the_rest_of_one_run(connect, admin, hub):
    agent = connect(**ASKS)
    call = agent.start("hub__write", n=1)
    decision_take(admin, pending().pk, Answer(approves=True, for_rest_of_run=True))
    assert said(call) == said(agent.start("hub__write", n=2)) == "write done"
    elsewhere = connect(**ASKS).start("hub__write", n=2)
    assert pending()
    elsewhere.cancel()


def test_ending_a_run_withdraws_what_it_waits_for(connect, member, hub):
    call, decision = connect(**ASKS).start("hub__write"), pending()
    with pytest.raises(Forbidden):
        decision_take(member, decision.pk, YES)
    run_cancel(member, decision.run_id)
    assert said(call) == "The request was withdrawn. The run ended."


def test_a_deploy_waits_for_the_secret_at_any_level(connect, admin, hub, upstream):
    tool_update(admin, "hub", "write", {"tier": "deploy"})
    free = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "autonomous"}
    assert "no deploy secret" in connect(**free).refusal("hub__write")
    Workspace.objects.update(deploy_secret=make_password("open sesame"))
    admin.workspace.refresh_from_db()

    call, decision = connect(**free).start("hub__write"), pending()
    for wrong in (YES, Answer(True, confirmation="guess"), Answer(True, "", "open sesame", True)):
        with pytest.raises(ValidationError):
            decision_take(admin, decision.pk, wrong)
    decision_take(admin, decision.pk, Answer(True, confirmation="open sesame"))
    assert (said(call), len(upstream.calls)) == ("write done", 1)


def test_an_ordinary_approval_does_not_pass_for_a_deploy(connect, admin, hub, upstream):
    Workspace.objects.update(deploy_secret=make_password("open sesame"))
    call, decision = connect(**ASKS).start("hub__write"), pending()
    tool_update(admin, "hub", "write", {"tier": "deploy"})
    decision_take(admin, decision.pk, YES)
    assert ("moved to the deploy tier" in said(call), upstream.calls) == (True, [])


def test_whoever_launched_a_run_can_answer_its_question(connect, member):
    call = connect(**ASKS).start("run.ask", question="Tabs or spaces?")
    decision_take(member, pending().pk, Answer(approves=True, note="Spaces."))
    assert call.result(30).structured_content["answer"] == "Spaces."


def test_with_approvals_off_nobody_is_available(connect):
    assert connect().result("run.ask", question="Tabs or spaces?")["answered"] is False
    assert not Decision.objects.exists()
