import base64
import random
import re
from functools import partial

import mcp_types as types
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from mcp.shared.exceptions import MCPError

from agentsettings.workspaces.models import AuditEvent
from capabilities.mcps.services import server_connect, server_disable, tool_update
from governor.gateway.sessions import Sessions
from tests.support.cast import launch, make_profile
from tests.support.mcp import post
from tests.support.upstreams import Upstream, add_server, tool

HUB = {"capability_allowlist": ["hub.*"]}


def call_message(name):
    return {"jsonrpc": "2.0", "id": name, "method": "tools/call", "params": {"name": name}}


@pytest.mark.parametrize("transport", ["handshake", "stateless", "sse"])
def test_each_kind_of_remote_server_works(connect, owner, transport):
    with Upstream(modern=transport == "stateless") as up:
        config = {"url": up.sse_url, "type": "sse"} if transport == "sse" else {"url": up.url}
        add_server(owner, config)
        assert connect(**HUB).result("hub__write", n=1) == {"n": 1}
        assert up.calls == [("write", {"n": 1})]
        assert not any("authorization" in headers for headers in up.headers)


def test_awkward_names_get_safe_aliases_and_reach_the_server_as_they_were(connect, owner, upstream):
    names = ["repo.read", "a:b", "Get Status", "x" * 59 + "1", "x" * 59 + "2"]
    upstream.tools, server = [tool(name, read_only=True) for name in names], "s" * 42
    add_server(owner, {"url": upstream.url}, server)
    agent = connect(capability_allowlist=[f"{server}.*"])
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,48}", alias) for alias in agent.tools())
    for alias in agent.tools():
        if alias.startswith("sss"):
            agent.call(alias)
    assert sorted(name for name, _ in upstream.calls) == sorted(names)


def test_an_ungranted_tool_is_refused_on_every_revision(server, connect, owner, hub, upstream):
    token = launch(owner, make_profile(owner, capability_allowlist=["hub.read"])).token
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]:
        reply = post(
            server, token, call_message("hub__write"), **{"MCP-Protocol-Version": revision}
        )
        assert reply.json()["result"]["isError"]
    stateless = connect("2026-07-28", capability_allowlist=["hub.read"])
    assert "not granted" in stateless.refusal("hub__write")
    assert AuditEvent.objects.filter(target="hub.write", outcome="denied").count() == 5
    assert upstream.calls == []


def test_a_batch_is_rejected_whole(server, owner, hub, upstream):
    reply = post(server, launch(owner).token, [call_message("hub.read"), call_message("hub.write")])
    assert (reply.json()["error"]["code"], upstream.calls) == (-32600, [])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_results_pass_unchanged(connect, owner, upstream, mode):
    png = base64.b64encode(random.Random(0).randbytes(2_000_000)).decode()
    image = {"type": "image", "data": png, "mimeType": "image/png"}
    before, after = ({"type": "text", "text": text} for text in ("before", "after"))
    replies = [
        {"content": [before, image, after], "structuredContent": {"n": None}},
        {"content": [], "structuredContent": {"n": 1}},
        {"content": [before], "isError": True},
    ]
    upstream.tools = [tool("read", read_only=True, outputSchema={"type": "object"})]
    upstream.handlers["read"] = lambda context, arguments: replies[arguments["which"]]
    add_server(owner, {"url": upstream.url, "headers": {"X-Api-Key": "makes-it-redact"}})
    agent = connect(mode, **HUB)
    assert agent.tools()["hub__read"].output_schema == {"type": "object"}
    for which, reply in enumerate(replies):
        got, sent = agent.call("hub__read", which=which), types.CallToolResult.model_validate(reply)
        assert got.model_dump(exclude={"meta"}) == sent.model_dump(exclude={"meta"})


def test_a_protocol_error_passes_on_and_is_audited(connect, hub, upstream):
    def refuse(context, arguments):
        raise MCPError(-32001, "No such repository")

    upstream.handlers["read"] = refuse
    with pytest.raises(MCPError, match="No such repository") as raised:
        connect(**HUB).call("hub__read")
    assert raised.value.code == -32001
    assert AuditEvent.objects.get(target="hub.read").detail["error"] == "No such repository"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_is_relayed(connect, hub, upstream, mode):
    async def work(context, arguments):
        for step in (1, 2):
            await context.session.report_progress(step, 2, f"step {step}")
        return {"content": []}

    async def note(*progress):
        heard.append(progress)

    heard, upstream.handlers["read"], agent = [], work, connect(mode, **HUB)
    agent.portal.call(partial(agent.client.call_tool, "hub__read", progress_callback=note))
    assert heard == [(1, 2, "step 1"), (2, 2, "step 2")]


def test_curation_bites_on_the_next_call(connect, owner, hub):
    agent = connect()
    agent.result("hub__read")
    tool_update(owner, "hub", "read", {"tier": "ops"})
    assert "not granted" in agent.refusal("hub__read")
    tool_update(owner, "hub", "read", {"tier": "read", "enabled": False})
    assert "turned off" in agent.refusal("hub__read")
    server_disable(owner, "hub")
    with pytest.raises(MCPError, match="Unknown tool"):
        agent.call("hub__read")


def test_listing_costs_the_same_queries_for_a_thousand_tools(connect, owner, hub, upstream):
    def queries():
        token = launch(owner).token
        with CaptureQueriesContext(connection) as made:
            Sessions().for_token(token)
        return len(made)

    few = queries()
    upstream.tools = [tool(f"tool{n}", read_only=True) for n in range(1000)]
    add_server(owner, {"url": upstream.url}, "big")
    upstream.headers.clear()
    assert sum(name.startswith("big__") for name in connect().tools()) == 1000
    assert (queries(), upstream.headers) == (few, [])


def test_a_failed_page_keeps_the_previous_tools(connect, owner, upstream):
    upstream.tools = [tool(f"tool{n}", read_only=True) for n in range(101)]
    hub = add_server(owner, {"url": upstream.url})
    upstream.broken_page = 2
    with pytest.raises(Exception, match="The MCP server “hub” failed"):
        server_connect(owner, "hub")
    assert hub.tools.filter(withdrawn=False).count() == 101


def test_a_server_can_take_the_name_of_a_preset_that_was_never_connected(api, upstream):
    body = {"name": "git", "config": {"url": upstream.url}}
    assert api.post("/mcps", body).json()["health"] == "healthy"
    assert api.post("/mcps", body).status_code == 422
