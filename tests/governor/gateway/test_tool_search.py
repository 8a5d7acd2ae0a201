import json

import pytest
from mcp.shared.exceptions import MCPError

from agentsettings.workspaces.models import AuditEvent
from capabilities.inventory import Inventory, builtin_tools
from capabilities.mcps.services import tool_update
from capabilities.models import McpServer
from capabilities.tools import Tier, Tool
from governor.gateway.builtins.search import DEFINITIONS_LENGTH
from governor.inbox.kinds import Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.runs.models import Run
from profiles.models import Profile
from profiles.policy import Access
from profiles.policy.listing import UP_FRONT
from profiles.prompt.definitions import tool_set
from profiles.services.editing import profile_update
from profiles.tokens import count_tokens
from tests.support.server import eventually
from tests.support.upstreams import add_server, tool

SEARCHING = {"tool_search": True, "capability_allowlist": ["hub.*"]}
PORT = {"type": "object", "properties": {"port": {"type": "string"}}}
TOOLS = [
    tool("getTideTimes", read_only=True, description="High and low water.", inputSchema=PORT),
    tool("publish", description="Publishes the tide times on the noticeboard."),
    tool("weather", read_only=True, description="Wind and rain."),
]


@pytest.fixture
def add(server, owner, upstream):
    def add(tools=TOOLS, name="hub"):
        upstream.tools = tools
        return add_server(owner, {"url": upstream.url}, name)

    return add


def found(agent, query, **more):
    return [each["name"] for each in agent.result("tool__search", query=query, **more)["tools"]]


def audited():
    events = AuditEvent.objects.filter(action__startswith="tool.", run_id__isnull=False)
    return list(events.order_by("pk").values_list("target", "outcome"))


def test_it_is_off_by_default_and_applies_from_the_next_request(connect, add, owner, upstream):
    add()
    agent = connect(capability_allowlist=["hub.*"])
    assert {"tool__search", "tool__call"}.isdisjoint(agent.tools())
    assert "needs Tool search" in agent.refusal("tool__search", query="tide")
    assert "needs Tool search" in agent.refusal("tool__call", name="hub.weather")
    assert upstream.calls == []

    profile_update(owner, Run.objects.get().profile, {"tool_search": True})

    tools = agent.tools()
    assert "hub__weather" not in tools
    assert "There are tools for: hub, " in tools["tool__search"].description
    assert tools["tool__call"].annotations.read_only_hint is False
    assert agent.result("hub__weather", at="Oban") == {"at": "Oban"}


def test_the_whole_list_is_under_2000_tokens_whatever_a_run_has():
    upstream = [Tool(f"server-{n}-with-a-long-name.t", Tier.OPS, server_id=n) for n in range(230)]
    switches = frozenset(each.needs for each in builtin_tools.values())
    access = Access(("supacloud.full",), switches=switches)

    shown = tool_set(access, Inventory([*builtin_tools.values(), *upstream])).listed

    assert {each.name for each in shown} == {*UP_FRONT, "tool.search", "tool.call"}
    definitions = [{**each.definition, "name": each.alias} for each in shown]
    assert count_tokens(json.dumps(definitions, separators=(",", ":"))) < 2_000


def test_search_ranks_by_name_then_description_and_gives_the_schema(connect, add):
    add()
    agent = connect(**SEARCHING)
    assert found(agent, "tide times")[:2] == ["hub.getTideTimes", "hub.publish"]
    assert found(agent, "tide times", limit=1) == ["hub.getTideTimes"]
    assert found(agent, "rain") == ["hub.weather"]
    assert "memory.propose" in found(agent, "propose a memory")
    assert agent.result("tool__search", query="hub__getTideTimes")["tools"] == [
        {"name": "hub.getTideTimes", "description": "High and low water.", "inputSchema": PORT}
    ]
    assert "Nothing matches" in agent.result("tool__search", query="zzz")["note"]


def test_search_finds_only_what_the_run_may_call_now(connect, add, owner):
    add()
    agent = connect(tool_search=True, capability_allowlist=["hub.getTideTimes", "hub.weather"])
    assert "hub.publish" not in found(agent, "hub.publish")
    assert sorted(found(agent, "hub")) == ["hub.getTideTimes", "hub.weather"]
    tool_update(owner, "hub", "weather", {"enabled": False})
    assert found(agent, "hub") == ["hub.getTideTimes"]


def test_a_reply_is_bounded_and_says_what_it_left_out(connect, add):
    def wide(name, count):
        properties = {f"field{n}": {"description": "x" * 100} for n in range(count)}
        return tool(name, inputSchema={"type": "object", "properties": properties})

    add([wide("a", 150), wide("b", 150), wide("huge", 300)])
    agent = connect(**SEARCHING)

    reply = agent.result("tool__search", query="hub", limit=20)

    assert len(json.dumps(reply["tools"])) < DEFINITIONS_LENGTH
    assert "no room for hub.b." in reply["note"]
    assert (
        len(agent.result("tool__search", query="hub.b")["tools"][0]["inputSchema"]["properties"])
        == 150
    )
    [huge] = agent.result("tool__search", query="hub.huge")["tools"]
    assert "Its arguments are: field0, field1" in huge["inputSchema"]["description"]


def test_a_call_is_judged_charged_and_audited_once_as_its_tool(connect, add, upstream):
    add()
    grants = {"capability_allowlist": ["hub.publish"]}
    agent = connect(**SEARCHING | grants, ops_per_task=2, max_tool_calls=3)

    assert "not granted" in agent.refusal("tool__call", name="hub.weather")
    assert agent.result("tool__call", name="hub.publish", arguments={"n": 1}) == {"n": 1}
    assert agent.result("tool.call", name="hub__publish") == {}
    assert "hub.publish was refused" in agent.refusal("tool__call", name="hub.publish")
    assert agent.result("tool__call", name="run.context")["agent"] == "claude"
    with pytest.raises(MCPError, match=r"Unknown tool: hub\.nothing"):
        agent.call("tool__call", name="hub.nothing")

    assert upstream.calls == [("publish", {"n": 1}), ("publish", {})]
    assert audited() == [
        ("hub.weather", "denied"), ("hub.publish", "allowed"), ("hub.publish", "allowed"),
        ("hub.publish", "over_budget"), ("run.context", "allowed"), ("hub.nothing", "denied"),
    ]  # fmt: skip


def test_a_held_call_and_the_same_direct_call_share_one_approval(connect, add, admin, upstream):
    add()
    agent = connect(**SEARCHING, autonomy_level="supervised", interactive_approvals=True)
    calls = [
        agent.start("tool__call", name="hub.publish", arguments={"n": 1}),
        agent.start("hub__publish", n=1),
    ]
    eventually(lambda: [target for target, _ in audited()] == ["hub.publish"] * 2)
    assert upstream.calls == []

    decision_take(admin, Decision.objects.get().pk, Answer(approves=True))

    assert [call.result(30).structured_content for call in calls] == [{"n": 1}] * 2
    assert upstream.calls == [("publish", {"n": 1})]


def test_a_malformed_call_says_what_is_wrong_and_sends_nothing(connect, add, upstream):
    add()
    agent = connect(**SEARCHING)
    inner = {"name": "hub.publish"}
    for arguments, problem in [
        ({}, "'name' is a required property"),
        (inner | {"arguments": "{}"}, "is not of type 'object'"),
        (inner | {"page": 1}, "'page' was unexpected"),
        ({"name": "tool.call", "arguments": inner}, "cannot call itself"),
    ]:
        assert problem in agent.refusal("tool__call", **arguments)
    assert upstream.calls == []


@pytest.mark.parametrize("is_on", [False, True])
def test_a_stored_server_named_tool_keeps_its_tools(connect, add, upstream, is_on):
    add([tool("search"), tool("call")])
    McpServer.objects.filter(name="hub").update(name="tool")
    agent = connect(tool_search=is_on, capability_allowlist=["tool.*"])

    assert "run__context" in agent.tools()
    agent.result("tool__search", query="x")
    agent.result("tool__call", name="run.context")

    assert upstream.calls == [("search", {"query": "x"}), ("call", {"name": "run.context"})]
    assert any("Tool search is off" in each for each in Run.objects.get().plan["warnings"]) == is_on


def test_the_profile_and_the_plan_give_the_tokens_of_what_is_listed(connect, add, api):
    add()
    for is_on in (False, True):
        agent = connect(**SEARCHING | {"tool_search": is_on}, name=f"With {is_on}")
        plan, profile = Run.objects.latest("pk").plan, Profile.objects.get(name=f"With {is_on}")
        sent = [t.model_dump(by_alias=True, exclude_none=True) for t in agent.tools().values()]
        tokens = count_tokens(json.dumps(sent, separators=(",", ":")))

        assert plan["tool_tokens"] == pytest.approx(tokens, rel=0.03)
        assert "hub.publish" in plan["tools"]
        shown = api.get(f"/profiles/{profile.slug}/access").json()
        assert shown["tool_tokens"] == plan["tool_tokens"]
