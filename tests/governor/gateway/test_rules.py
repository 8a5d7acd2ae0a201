"""Rules, the pause and who gets a server, on each way through the gateway."""

import asyncio

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import PromptReference

from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from governor.gateway import judging
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from profiles.rules.services import rule_create, rule_delete
from tests.support.library import HOURS, Library
from tests.support.sdk_server import STATELESS
from tests.support.server import eventually
from tests.support.upstreams import add_server


def add_rule(owner, name, tools, effect="deny", **more):
    rule = {"name": name, "effect": effect, "tools": tools, "reason": f"Because {name}."}
    rule_create(owner, rule | more)


def last_call():
    return AuditEvent.objects.filter(action="tool.called").first()


def test_each_tool_call_is_decided_by_its_arguments(connect, hub, upstream, owner):
    agent = connect(capability_allowlist=["hub.*"], autonomy_level="autonomous", tool_search=True)
    add_rule(owner, "ours", ["hub.*"], unless={"arguments": {"owner": ["acme"]}})
    add_rule(owner, "quiet", ["run.report"], when={"arguments": {"summary": ["*!"]}})
    add_rule(owner, "noted", ["hub.read"], "ask", mode="watch")

    for name in ("hub__write", "hub__read"):
        assert agent.refusal(name, owner="other").endswith("Because ours.")
        assert last_call().detail["rule"] == "ours"
        assert "ours" in agent.refusal(name, owner="other", padding="x " * 10_000)
        assert "ours" in agent.refusal("tool__call", name=name, arguments={"owner": "other"})
        agent.result(name, owner="acme")
    assert last_call().detail == {"arguments": {"owner": "acme"}, "watched": {"noted": "ask"}}
    assert upstream.calls == [("write", {"owner": "acme"}), ("read", {"owner": "acme"})]
    assert "Because quiet." in agent.refusal("run__report", summary="Done!")
    agent.result("run__report", summary="Done.")

    workspace_pause(owner, reason="An incident")
    for name in ("hub__read", "hub__write", "run__context"):
        assert "paused: An incident" in agent.refusal(name, owner="acme")
    workspace_unpause(owner)
    agent.result("hub__read", owner="acme")


def test_an_approved_call_meets_a_rule_that_came_meanwhile(connect, hub, upstream, owner):
    add_rule(owner, "careful", ["hub.read"], "ask")
    call = connect(capability_allowlist=["hub.*"]).start("hub__read", table="pay")
    asked = eventually(Decision.objects.pending().first)
    add_rule(owner, "no-pay", ["hub.*"], when={"arguments": {"table": ["pay"]}})
    decision_take(owner, asked.pk, Answer(approves=True))
    assert call.result(30).content[0].text.endswith("Because no-pay.")
    assert upstream.calls == []


def test_what_is_slow_to_judge_is_kept_from_the_event_loop(connect, hub, owner, monkeypatch):
    def noting(*arguments):
        loops.add(asyncio._get_running_loop())
        return decide(*arguments)

    loops, decide = set(), judging.decide
    monkeypatch.setattr(judging, "decide", noting)
    add_rule(owner, "reads", ["hub.read"], unless={"read_only_sql": "query"})
    agent = connect(capability_allowlist=["hub.*"])
    agent.result("hub__read", query="select 1")
    assert "Because reads." in agent.refusal("hub__read", query="delete from t")
    assert loops == {None}

    rule_delete(owner, "reads")
    agent.result("hub__read", paths=["src/a.py"] * 500)
    assert loops == {None}
    agent.result("hub__read", paths=["src/a.py"])
    assert len(loops) == 2


def test_prompts_resources_and_completions_are_decided_too(connect, owner):
    def refusal(use, *arguments):
        with pytest.raises(MCPError) as refused:
            use(*arguments)
        return refused.value.message

    with Library(STATELESS).over_http() as config:
        add_server(owner, config, "library")
        agent, review = connect(capability_allowlist=["library.*"]), "library__review"
        add_rule(owner, "no-ulysses", ["library.*"], when={"arguments": {"title": ["Ulysses"]}})
        add_rule(owner, "books", ["library.*"], "ask", when={"arguments": {"uri": ["*/books/*"]}})

        assert agent.get_prompt(review, {"title": "Emma"}).messages
        assert "no-ulysses" in refusal(agent.get_prompt, review, {"title": "Ulysses"})
        typed = {"name": "title", "value": "Ulysses"}
        assert "no-ulysses" in refusal(agent.complete, PromptReference(name=review), typed)
        assert agent.read(HOURS).text
        assert "Only a tool call can wait" in refusal(agent.read, "library://books/Emma")
        workspace_pause(owner, reason="An incident")
        assert "An incident" in refusal(agent.read, HOURS)


def test_a_server_can_be_kept_for_profiles_that_name_it(connect, hub, api):
    by_tier = connect(capability_allowlist=["supacloud.read.*", "supacloud.full"])
    by_name = connect(name="Named", capability_allowlist=["hub.read"])
    by_tier.result("hub__read")
    assert api.patch("/mcps/hub", {"named_only": True}).json()["named_only"] is True
    assert "hub__read" not in by_tier.tools()
    assert "can add hub.read to" in by_tier.refusal("hub__read")
    by_name.result("hub__read")
