"""How the real CLIs find one tool among many, and read resources."""

import json

import pytest

from tests.support.agents import MODELS
from tests.support.library import HOURS, Library
from tests.support.models import call, say
from tests.support.sdk_server import HANDSHAKE
from tests.support.upstreams import Upstream, tool

pytestmark = pytest.mark.external

FILLER = "Counts the gannets on a ledge."
TIDES = "Gives the times of high water at a port."
# For each CLI that defers tools: a model with which it does, and how that model loads one.
OWN_SEARCH = {
    "claude": ("claude-sonnet-4-5", call("ToolSearch", query="select:mcp__gw__hub__tides")),
    "codex": ("gpt-5.5", call("tool_search", query="high water")),
    "qwen": ("qwen-plus", call("tool_search", query="high water")),
}
READ_RESOURCE = {
    "claude": call("ReadMcpResourceTool", server="gw", uri=HOURS),
    "codex": call("read_mcp_resource", server="gw", uri=HOURS),
    "gemini": call("read_mcp_resource", uri=HOURS),
    "qwen": call("read_mcp_resource", server_name="gw", uri=HOURS),
}


@pytest.fixture(scope="module")
def library(deployed):
    with Library(HANDSHAKE).over_http() as config:
        deployed.post("/mcps", name="library", config=config)
        yield


@pytest.fixture(scope="module")
def added(deployed):
    schema = {"type": "object", "properties": {"port": {"type": "string", "description": "Quay"}}}
    tools = [tool(f"ledge_{n}", read_only=True, description=FILLER) for n in range(229)]
    tools.append(tool("tides", read_only=True, description=TIDES, inputSchema=schema))
    with Upstream(tools) as upstream:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        yield upstream


@pytest.fixture
def hub(added):
    added.calls.clear()
    return added


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "qwen"])
def test_with_tool_search_a_tool_is_found_and_called(agent, developer, model, hub):
    model.script = [
        call("tool__search", query="when is high water"),
        call("tool__call", name="hub.tides", arguments={"port": "Oban"}),
        say("Done."),
    ]

    launcher = developer.run(agent, "--model", MODELS[agent][0], tool_search=True)

    assert launcher.run["answer"] == "Done.", launcher.stderr
    first, found = model.requests[0], model.requests[-1].results[0]
    assert first.offered("tool__search") not in [None, *first.deferred]
    assert not first.offered("hub__")
    assert all(word in found for word in ("hub.tides", TIDES, "Quay"))
    assert hub.calls == [("tides", {"port": "Oban"})]


@pytest.mark.parametrize("agent", OWN_SEARCH)
def test_a_cli_loads_definitions_as_it_needs_them(agent, developer, model, hub):
    name, search = OWN_SEARCH[agent]
    model.script = [search, call("hub__tides", port="Oban"), say("Done.")]

    launcher = developer.run(agent, "--model", name)

    assert launcher.run["answer"] == "Done.", launcher.stderr
    assert ["Quay" in json.dumps(request.body) for request in model.requests[:2]] == [False, True]
    assert hub.calls == [("tides", {"port": "Oban"})]


@pytest.mark.parametrize("agent", READ_RESOURCE)
def test_a_cli_reads_a_resource_with_its_own_tool(agent, developer, model, library):
    model.script = [READ_RESOURCE[agent], say("Done.")]

    launcher = developer.run(
        agent, "--model", MODELS[agent][0], capability_allowlist=["library.*"], native_tools=[]
    )

    assert launcher.run["answer"] == "Done.", launcher.stderr
    assert "Ely opens at nine" in model.requests[-1].results[0]
