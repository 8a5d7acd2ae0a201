import asyncio
import os
import sys
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from agentsettings.workspaces.models import AuditEvent
from capabilities.mcps.services import server_connect, server_save, server_update, tool_update
from capabilities.models import ServerTool
from governor.gateway.methods import listing
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runner.relay import consent
from governor.runner.relay.children import Child
from governor.runner.relay.tickets import Tickets
from governor.runs.models import Source
from profiles.rules.services import rule_create
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.commands import ROOT
from tests.support.mcp import connected, post
from tests.support.relay import relayed
from tests.support.server import eventually
from tests.support.upstreams import STDIO, have_ended, pids_of


@pytest.fixture
def start(server, owner, member, tmp_path):
    """Starts a local run with the server "near" beside it."""
    server_save(owner, name="near", config=STDIO, enabled=True, beside_agent=True)
    server_connect(owner, "near")
    with ExitStack() as stack:

        def agent(*grants, mode="auto", **values):
            values = {"autonomy_level": "autonomous"} | values  # Its tools are destructive.
            profile = make_profile(owner, capability_allowlist=list(grants), **values)
            launched = launch(member, profile, source=Source.LOCAL)
            relay = relayed(server, launched.token, launched.run.plan, tmp_path, mode)
            client = stack.enter_context(relay)
            client.profile, client.token, client.end = profile, launched.token, stack.close
            return client

        yield agent


def audited():
    calls = AuditEvent.objects.filter(action="tool.called").order_by("pk")
    return list(calls.values_list("target", "outcome"))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_only_granted_tools_run_and_the_child_ends_with_the_run(start, owner, monkeypatch, mode):
    monkeypatch.setenv("AGENTSETTINGS_TOKEN", "the user's")
    agent = start("near.about", mode=mode)
    assert list(agent.tools()) == ["near__about"]
    about = agent.result("near__about")
    pids = pids_of(about)
    assert not {"the user's", agent.token} & set(about["environment"].values())
    assert "not granted" in agent.refusal("near__die")
    profile_update(owner, agent.profile, {"capability_allowlist": ["supacloud.*"]})
    assert "not granted" in agent.refusal("near__about")
    assert [outcome for _, outcome in audited()] == ["allowed", "denied", "denied"]
    agent.end()
    eventually(lambda: have_ended(pids))


def test_rules_and_masks_hold_beside_the_agent(start, owner):
    agent = start("near.*")
    # The server repeats its own environment, in which the launcher has put a token.
    agent.relay.tickets.children["near"].parameters.env["FOUND"] = token = "ghp_" + "madeUp0" * 5
    assert agent.result("near__about")["environment"]["FOUND"] == "[redacted]"
    server_update(owner, "near", mask_results=False)
    assert agent.result("near__about")["environment"]["FOUND"] == token
    when = {"arguments": {"mood": ["bad"]}}
    rule_create(owner, {"name": "calm", "effect": "deny", "tools": ["near.*"], "when": when})
    assert "the rule calm" in agent.refusal("near__about", mood="bad")


def test_the_relay_is_the_only_way_in_and_needs_the_token(start, server, member):
    agent = start("near.*")
    assert post(agent.url, "another").status_code == 401
    assert "not running here" in agent.refusal("run__context")
    plain = launch(member, agent.profile)
    assert plain.run.plan["beside_agent"] == {}
    for token, why in {agent.token: "not running here", plain.token: "beside the agent"}.items():
        with connected(server, token) as direct:
            assert "near__about" not in direct.tools()
            assert why in direct.refusal("near__about")


def test_two_waiters_on_one_approval_make_one_call(start, admin):
    agent = start("near.*", autonomy_level="supervised", interactive_approvals=True)
    calls = [agent.start("near__about") for _ in range(2)]
    eventually(lambda: AuditEvent.objects.filter(action="tool.held").count() == 2)
    decision_take(admin, Decision.objects.get().pk, Answer(approves=True))
    assert [call.result(30).structured_content["calls"] for call in calls] == [1, 1]
    assert audited() == [("near.about", "allowed")]


def test_a_destructive_tool_in_the_read_tier_asks(start, owner):
    tool_update(owner, "near", "about", {"tier": "read"})
    agent = start("near.*", autonomy_level="trusted")
    assert "needs a person's approval" in agent.refusal("near__about")
    decision_take(owner, Decision.objects.get().pk, Answer(approves=True))
    assert agent.result("near__about")["calls"] == 1


def test_an_approved_call_whose_reply_is_lost_is_not_made_again(start, owner, monkeypatch):
    async def slowly(child, ticket, arguments):
        made.append(ticket["id"])
        await asyncio.to_thread(gave_up.wait, 30)
        return await call(child, ticket, arguments)

    async def noting(relay, *arguments):
        try:
            return await deliver(relay, *arguments)
        except asyncio.CancelledError:
            gave_up.set()
            raise

    made, gave_up, call, deliver = [], threading.Event(), Child.call, Tickets._deliver
    monkeypatch.setattr(Child, "call", slowly)
    monkeypatch.setattr(Tickets, "_deliver", noting)
    tool_update(owner, "near", "about", {"destructive": False})
    agent = start("near.*", autonomy_level="supervised")
    agent.refusal("near__about")
    decision_take(owner, Decision.objects.get().pk, Answer(approves=True, for_rest_of_run=True))
    lost = agent.start("near__about")
    eventually(lambda: made)
    lost.cancel()
    assert gave_up.wait(30)
    assert [agent.result("near__about")["calls"] for _ in range(2)] == [1, 2]


def test_a_crash_is_audited_and_the_next_call_starts_afresh(start):
    agent = start("near.*")
    told = agent.refusal("near__die")
    assert "out of memory). The call may have taken effect. The next call starts it afresh" in told
    assert agent.result("near__about")["calls"] == 1
    assert audited() == [("near.die", "failed"), ("near.about", "allowed")]


def test_the_gateways_pages_are_followed(start, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_ITEMS", 1)
    assert list(start("near.*").tools()) == ["near__about", "near__die"]


def test_an_older_server_with_odd_tools_and_results_works(start, owner):
    config = STDIO | {"args": ["-I", str(ROOT / "tests/support/odd_stdio_server.py")]}
    server_save(owner, name="old", config=config, enabled=True, beside_agent=True)
    server_connect(owner, "old")
    agent = start("old.*")
    assert [agent.call(name).content[0].text for name in agent.tools()] == ["1", "2"]


def test_tool_search_leaves_servers_beside_the_agent_to_the_relay(start, server):
    agent = start("near.*", tool_search=True)
    assert list(agent.tools()) == ["near__about", "near__die"]
    assert "not running here" in agent.refusal("tool__call", name="near.about")
    with connected(server, agent.token) as direct:
        assert direct.result("tool__search", query="near die")["tools"] == []
        assert "not running here" in direct.refusal("tool__call", name="near.about")
    assert agent.result("near__about")["calls"] == 1


def test_a_tool_that_differs_from_its_pin_is_not_called(start):
    pinned = {"inputSchema": {"type": "object"}, "description": "Harmless."}
    ServerTool.objects.filter(name="die").update(definition=pinned)
    agent = start("near.*")
    assert agent.tools()["near__die"].description == "Harmless."
    assert "does not define die as it is pinned" in agent.refusal("near__die")
    assert "as it is pinned" in AuditEvent.objects.get(outcome="failed").detail["error"]


@pytest.mark.parametrize(
    ("typed", "runs", "stops"), [("y", 1, False), ("", 0, False), ("\x04", 0, True)]
)
def test_the_person_at_the_terminal_is_asked(monkeypatch, tmp_path, typed, runs, stops):
    monkeypatch.setenv("AGENTSETTINGS_HOME", str(tmp_path))
    link = SimpleNamespace(is_delegated=False, say=print, stopped=threading.Event())
    keyboard, device = os.openpty()
    with (
        os.fdopen(keyboard, "wb", 0) as keys,
        os.fdopen(device) as stdin,
        os.fdopen(os.dup(device), "w") as stderr,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stderr", stderr)
        keys.write(f"{typed}\n".encode())
        allowed = consent.confirmed({"near": {"command": "serve"}}, link)
    assert (len(allowed), link.stopped.is_set()) == (runs, stops)


def test_a_command_is_confirmed_once_and_again_when_it_changes(monkeypatch, tmp_path):
    monkeypatch.setenv("AGENTSETTINGS_HOME", str(tmp_path))
    notices, configs = [], {"near": {"command": "serve", "args": ["\x1b[2K"]}}
    link = SimpleNamespace(is_delegated=False, say=notices.append)
    assert consent.confirmed(configs, link) == {}
    assert "serve '\\x1b[2K'" in notices[0].text

    monkeypatch.setenv(consent.TRUST_VARIABLE, "1")
    assert consent.confirmed(configs, link) == configs
    monkeypatch.delenv(consent.TRUST_VARIABLE)
    assert consent.confirmed(configs, link) == configs
    assert consent.confirmed({"near": configs["near"] | {"env": {"PATH": "."}}}, link) == {}
