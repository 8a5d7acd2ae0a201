from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.db.models import F

from capabilities.skills.services import skill_create
from governor.gateway.models import Allowance
from governor.runs.models import Source
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected

FULL = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "autonomous"}


@pytest.fixture
def client_of(server):
    with ExitStack() as clients:
        yield lambda person, profile, source=Source.CLIENT: clients.enter_context(
            connected(server, launch(person, profile, source=source).token)
        )


def wait(minutes):
    Allowance.objects.update(refills_at=F("refills_at") - timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("limit", "room", "tool", "arguments", "worded"),
    [
        ({"ops_per_task": 2}, 2, "task.create", {"prompt": "Go"}, "2 ops calls"),
        ({"ops_per_hour": 2}, 2, "task.create", {"prompt": "Go"}, "raise ops_per_hour"),
        ({}, 5, "backlog.create", {"title": "Later"}, "5 scaffold calls"),
        ({"max_tool_calls": 2}, 2, "run.context", {}, "2 tool calls"),
        ({"skill_chars_per_run": 20}, 2, "skill.read", {"name": "digits"}, "20 characters"),
    ],
)
def test_a_persons_clients_share_a_budget_that_refills(
    client_of, owner, member, limit, room, tool, arguments, worded
):
    skill_create(owner, name="digits", instructions="0123456789")
    profile = make_profile(owner, **FULL, **limit)
    first, second = client_of(member, profile), client_of(member, profile)
    for _ in range(room):
        first.result(tool, **arguments)
    wait(45)
    refusal = second.refusal(tool, **arguments)
    assert worded in refusal
    assert "There is room again in 15 min." in refusal
    client_of(owner, profile).result(tool, **arguments)
    client_of(member, profile, Source.API).result(tool, **arguments)

    wait(15)
    for _ in range(room):
        first.result(tool, **arguments)
    assert "There is room again in 60 min." in first.refusal(tool, **arguments)


def test_simultaneous_calls_from_two_clients_stop_at_the_limit(client_of, owner, member):
    profile = make_profile(owner, max_tool_calls=3)
    clients = [client_of(member, profile), client_of(member, profile)]
    calls = [client.start("run.context") for client in clients * 4]
    assert sum(not call.result(60).is_error for call in calls) == 3


def test_a_write_that_was_never_sent_is_given_back(client_of, owner, member, hub, upstream):
    values = FULL | {"capability_allowlist": ["hub.*"], "max_tool_calls": 1, "ops_per_task": 1}
    agent = client_of(member, make_profile(owner, **values))
    upstream.stop()
    assert "cannot connect" in agent.refusal("hub.write")
    assert dict(Allowance.objects.values_list("budget", "used")) == {"calls": 0, "ops": 0}
