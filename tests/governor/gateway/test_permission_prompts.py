import json
from contextlib import ExitStack

import pytest

from agentsettings.workspaces.models import AuditEvent
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runs.models import Source
from governor.runs.planning.plans import Task
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.server import eventually

MAKE = {"command": "make"}


@pytest.fixture
def profile(owner):
    return make_profile(
        owner,
        autonomy_level="supervised",
        interactive_approvals=True,
        native_tools=["read", "edit", "shell"],
    )


@pytest.fixture
def claude(server, member, profile):
    with ExitStack() as stack:
        token = launch(member, profile, source=Source.LOCAL).token
        yield stack.enter_context(connected(server, token))


def prompt(claude, tool_name="Bash", tool_use_id="1"):
    return claude.start("run__permit", tool_name=tool_name, input=MAKE, tool_use_id=tool_use_id)


def answer(call):
    result = call.result(30)
    assert not result.is_error
    return json.loads(result.content[0].text)


def pending():
    return eventually(Decision.objects.pending().first)


@pytest.mark.parametrize(
    ("source", "task", "is_offered"),
    [
        (Source.LOCAL, Task(), True),
        (Source.LOCAL, Task(interactive=True), False),
        (Source.LOCAL, Task(agent="codex"), False),
        (Source.CLIENT, Task(), False),
    ],
)
def test_only_headless_claude_code_is_offered_it(member, profile, source, task, is_offered):
    plan = launch(member, profile, source=source, task=task).run.plan
    assert ("run.permit" in plan["tools"]) is is_offered


def test_a_prompt_and_its_retry_wait_for_one_decision(claude, admin):
    calls = [prompt(claude, tool_use_id=use) for use in "12"]
    eventually(lambda: AuditEvent.objects.filter(action="tool.held").count() == 2)
    decision = Decision.objects.get()
    assert (decision.payload["tool"], decision.payload["arguments"]) == ("Bash", MAKE)
    decision_take(admin, decision.pk, Answer(approves=True))
    assert list(map(answer, calls)) == [{"behavior": "allow", "updatedInput": MAKE}] * 2
    assert AuditEvent.objects.get(outcome="allowed").detail["arguments"]["input"] == MAKE


def test_with_approvals_off_a_prompt_is_denied_until_approved(claude, owner, profile):
    def described(description):
        return answer(
            claude.start("run__permit", tool_name="Bash", input=MAKE | {"description": description})
        )

    profile_update(owner, profile, {"interactive_approvals": False})
    denied = described("Build it")
    assert (denied["behavior"], f"/inbox/{pending().pk} " in denied["message"]) == ("deny", True)
    decision_take(owner, pending().pk, Answer(approves=True))
    assert described("Build it, now approved") == {"behavior": "allow", "updatedInput": MAKE}


def test_the_rest_of_the_run_covers_one_native_tool(claude, admin):
    first = prompt(claude, "Write")
    decision_take(admin, pending().pk, Answer(approves=True, for_rest_of_run=True))
    assert answer(first)["behavior"] == answer(prompt(claude, "Edit"))["behavior"] == "allow"
    shell = prompt(claude)
    decision_take(admin, pending().pk, Answer(approves=False, note="No."))
    assert answer(shell) == {"behavior": "deny", "message": "admin@example.com rejected this: No."}


def test_what_is_unknown_malformed_or_taken_away_is_denied(claude, owner, profile):
    malformed = claude.start("run__permit", tool_name="Bash")
    for call in (prompt(claude, "Teleport"), prompt(claude, "Read"), malformed):
        assert answer(call)["behavior"] == "deny"
    profile_update(owner, profile, {"native_tools": ["read", "edit"]})
    assert "not among the profile's native tools" in answer(prompt(claude))["message"]
    assert not Decision.objects.exists()
