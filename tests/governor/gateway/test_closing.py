"""What the log, the inbox and the database hold once a held call is over."""

import hashlib
import json
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from agentsettings.workspaces.models import AuditEvent
from capabilities.secrets.services import secret_put
from governor.gateway.holds import closing
from governor.gateway.models import HeldCall
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runs.lifecycle.ending import run_cancel
from profiles.services.editing import profile_update
from tests.support.pages import text
from tests.support.server import eventually

SUPERVISED = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "supervised"}
YES, NO = Answer(approves=True), Answer(approves=False)
MARKER = "12 Harbour Road"


@pytest.fixture
def sweep_after(time_machine):
    def sweep(**delay):
        time_machine.move_to(timezone.now() + timedelta(**delay))
        closing.close_those_over()

    return sweep


def pending():
    return eventually(Decision.objects.pending().first)


def stored():
    return str(list(HeldCall.objects.values("result", "decision__payload")))


def requests():
    rows = AuditEvent.objects.filter(action="tool.held").order_by("pk")
    return list(rows.values_list("outcome", flat=True))


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ("reject", "owner@example.com rejected it"),
        ("wait", "nobody decided in time"),
        ("cancel", "withdrawn: The run ended."),
        ("approve wait", "it was not repeated before its approval lapsed"),
        ("approve cancel", "the run ended first"),
    ],
)
def test_a_call_that_is_never_made_ends_as_denied(
    connect, owner, api, pages, hub, sweep_after, steps, why
):
    agent = connect(**SUPERVISED)
    for _ in range(2):
        agent.refusal("hub__write", to=MARKER)
    request = pending()
    sweep_after(minutes=1)
    assert (requests(), MARKER in stored()) == (["held", "held"], True)

    actions = {
        "approve": lambda: decision_take(owner, request.pk, YES),
        "reject": lambda: decision_take(owner, request.pk, NO),
        "cancel": lambda: run_cancel(owner, request.run_id),
        "wait": lambda: sweep_after(minutes=31),
    }
    for step in steps.split():
        actions[step]()

    denied = api.get("/audit?outcome=denied").json()["items"]
    assert [each["rule"].split("for ops; ")[1] for each in denied] == [why, why]
    assert "Held" not in text(pages.get("run", request.run_id), ".badge")
    assert MARKER not in stored()
    history = text(pages.get("inbox", status="history"))
    assert (f"The call was not made: {why}." in history) is steps.startswith("approve")


def test_another_request_of_the_run_stays_held(connect, owner, hub):
    agent = connect(**SUPERVISED)
    for number in range(2):
        agent.refusal("hub__write", n=number)
    decision_take(owner, pending().pk, NO)
    assert requests() == ["held", "denied"]


def test_a_call_that_was_made_leaves_neither_arguments_nor_result(connect, owner, hub, sweep_after):
    call = connect(**SUPERVISED, interactive_approvals=True).start("hub__write", to=MARKER)
    decision_take(owner, pending().pk, YES)
    assert call.result(30).structured_content == {"to": MARKER}
    assert "arguments" not in Decision.objects.get().payload
    sweep_after(minutes=1)
    assert (requests(), MARKER in stored()) == (["approved"], False)


def test_a_result_that_nobody_fetched_is_dropped_but_the_call_is_not_made_again(
    connect, owner, hub, upstream, sweep_after
):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write", to=MARKER)
    decision_take(owner, pending().pk, Answer(approves=True, for_rest_of_run=True))
    agent.result("hub__write", to=MARKER)
    HeldCall.objects.update(delivered=False)
    sweep_after(minutes=29)
    assert MARKER in stored()
    sweep_after(minutes=2)
    assert MARKER not in stored()
    assert "its result is no longer kept" in agent.refusal("hub__write", to=MARKER)
    assert len(upstream.calls) == 1


def test_credentials_reach_the_server_but_are_never_stored(connect, owner, hub, upstream):
    secret_put(owner, "DATABASE", "plain-words-only")
    sent = {"note": "use plain-words-only", "password": "swordfish", "key": "ghp_" + "a1" * 18}
    failure = {"type": "text", "text": f"Bad {sent['key']} and plain-words-only"}
    upstream.handlers["write"] = lambda *_: {"content": [failure], "isError": True}
    agent = connect(**SUPERVISED, interactive_approvals=True)

    call = agent.start("hub__write", **sent)
    hidden = {"note": "use [redacted]", "password": "[redacted]", "key": "[redacted]"}
    assert pending().payload["arguments"] == hidden
    decision_take(owner, pending().pk, YES)
    assert call.result(30).is_error
    assert upstream.calls == [("write", sent)]
    assert "Bad [redacted] and [redacted]" in stored()
    failed = AuditEvent.objects.get(outcome="failed")
    assert failed.detail == {
        "arguments": hidden,
        "error": "Bad [redacted] and [redacted]",
        "approved_by": "owner@example.com",
    }

    question = agent.start("run.ask", question="Is plain-words-only right?")
    assert pending().payload == {"question": "Is [redacted] right?"}
    question.cancel()


def test_whoever_decides_can_read_what_was_masked_on_a_guess(connect, owner, pages, hub):
    sent = {"secret": "prod-db", "key": "ghp_" + "a1" * 18}
    connect(**SUPERVISED).refusal("hub__write", **sent)
    request = pending()
    assert "prod-db" not in str(list(Decision.objects.values())) + text(pages.get("inbox"))
    assert "Show them" in text(pages.get("inbox"))
    shown = text(pages.get("decision_unmasked", request.pk), "pre")
    assert shown == '{ "secret": "prod-db", "key": "[redacted]" }'

    decision_take(owner, request.pk, NO)
    assert "prod-db" not in text(pages.get("decision_unmasked", request.pk))
    unkeyed = hashlib.sha256(json.dumps(["hub.write", sent], sort_keys=True).encode())
    assert HeldCall.objects.get().fingerprint != unkeyed.hexdigest()


def test_an_approved_calls_error_reaches_the_agent_as_it_was(connect, owner, hub, upstream):
    said = "Unexpected token: '}' in C(api_key=settings.API_KEY)"
    failure = {"content": [{"type": "text", "text": said}], "isError": True}
    upstream.handlers["write"] = lambda *_: failure
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write")
    decision_take(owner, pending().pk, YES)
    assert agent.refusal("hub__write") == said


def test_the_inbox_says_when_no_agent_is_waiting(connect, pages, api, hub):
    call = connect(**SUPERVISED, interactive_approvals=True).start("hub__write")
    request = pending()
    assert "No agent is waiting" not in text(pages.get("inbox"))
    call.cancel()
    eventually(lambda: "No agent is waiting" in text(pages.get("inbox")))
    pages.post("decision", request.pk, verdict="approve")
    assert "Nothing has run yet, because no agent is waiting" in text(pages.get("inbox"), ".toast")
    assert "repeats it within 30 min" in api.get(f"/decisions/{request.pk}").json()["sequel"]


def test_the_inbox_says_when_an_approved_call_was_refused(connect, owner, pages, hub):
    call = connect(**SUPERVISED, interactive_approvals=True).start("hub__write")
    profile_update(owner, pending().profile, {"capability_allowlist": ["hub.read"]})
    decision_take(owner, pending().pk, YES)
    assert call.result(30).is_error
    history = text(pages.get("inbox", status="history"))
    assert "The call was not made: not granted by the profile." in history


def test_an_approval_does_not_reach_a_tool_that_has_changed(connect, owner, pages, hub, upstream):
    agent = connect(**SUPERVISED)
    agent.refusal("hub__write")
    decision_take(owner, pending().pk, YES)
    upstream.tools[1]["description"] = "Changed."
    agent.refusal("hub__write")
    history = text(pages.get("inbox", status="history"))
    assert "not made: its server no longer defines it as it is pinned" in history
    assert upstream.calls == []


def test_what_an_earlier_release_left_behind_is_closed_too(connect, owner, hub):
    agent = connect(**SUPERVISED)
    for number in (1, 2, 1, 3):
        agent.refusal("hub__write", n=number)
    rejected, made, waits = Decision.objects.order_by("pk")
    as_it_was = {"tool": "hub.write", "tier": "ops", "arguments": {"password": MARKER}}
    Decision.objects.update(payload=as_it_was)
    for decision, status in {rejected: "rejected", made: "approved"}.items():
        Decision.objects.filter(pk=decision.pk).update(status=status, decided_at=timezone.now())
    HeldCall.objects.filter(pk=made.pk).update(
        claimed_until=timezone.now(), result=MARKER, delivered=True
    )
    for event in AuditEvent.objects.filter(action="tool.held"):
        del event.detail["decision"]
        event.save()

    import_module("governor.gateway.migrations.0003_mask_credentials").tidy_held_calls(apps, None)
    assert MARKER not in stored()
    closing.close_those_over()
    assert requests() == ["denied", "approved", "denied", "held"]
    assert pending() == waits
