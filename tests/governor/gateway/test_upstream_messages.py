"""What a server says during a call reaches that call's client, and no other."""

import asyncio
import json
import queue
import threading

import mcp_types as types
import pytest

from capabilities.mcps.services import server_update
from tests.support.cast import launch, make_profile
from tests.support.mcp import STATELESS_VERSION, RawClient, connected
from tests.support.raw_server import RawServer, over_stdio, reply_to
from tests.support.server import eventually, serving
from tests.support.upstreams import Upstream, add_server, tool

QUESTION = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {}}}


@pytest.fixture
def token(owner, member):
    profile = make_profile(owner, capability_allowlist=["hub.*"])
    return lambda: launch(member, profile).token


def answer_to(raw, number):
    return eventually(lambda: [m for m in raw.messages if m.get("id") == number])[0]


def test_a_question_on_the_get_stream_stops_the_calls_clock(server, owner, token):
    def stream(exchange, _):
        exchange.begin()
        exchange.event(id="q", method="elicitation/create", params=questions.get())
        raw.stopping.wait()

    def ask(exchange, message):
        questions.put(QUESTION)
        result = {"structuredContent": answer_to(raw, "q")["result"]}
        exchange.send(200, reply_to(message, result=result))

    async def think(context, params):
        await asyncio.sleep(2.2)
        return types.ElicitResult(action="accept", content={"which": "this"})

    with RawServer() as raw:
        add_server(owner, {"url": raw.url})
        server_update(owner, "hub", config={"url": raw.url, "timeout": 2})
        questions, raw.script = queue.Queue(), {"GET": stream, "add": ask}
        with connected(server, token(), "legacy", elicitation_callback=think) as agent:
            assert agent.result("hub__add") == {"action": "accept", "content": {"which": "this"}}
        declared = [each["params"]["capabilities"] for each in raw.received("initialize")]
        assert declared == 2 * [{"elicitation": {"form": {}, "url": {}}}]


def test_the_worker_that_holds_the_get_stream_passes_on_what_is_anothers(server, owner, token):
    def stream(exchange, _):
        if not only_one.acquire(blocking=False):
            return exchange.send(409)
        exchange.begin()
        for _ in range(2):
            exchange.event(**said.get())
        return raw.stopping.wait()

    def ask(exchange, message):
        said.put({"id": "q", "method": "elicitation/create", "params": QUESTION})
        exchange.send(200, reply_to(message, result=answer_to(raw, "q")["result"]))

    with RawServer() as raw, serving() as other_worker:
        add_server(owner, {"url": raw.url})
        said, only_one, run = queue.Queue(), threading.Lock(), token()
        raw.script = {"GET": stream, "add": ask}
        raw.script["resources/subscribe"] = lambda e, m: e.send(200, reply_to(m, result={}))
        RawClient(server, run, "2025-11-25").request("tools/call", name="hub__cart")
        eventually(only_one.locked)
        client = RawClient(other_worker, run, "2025-11-25", {"elicitation": {}})
        with client.exchange("tools/call", name="hub__add") as messages:
            client.answer(next(messages), {"action": "decline"})
            assert next(messages)["result"]["action"] == "decline"
        with client.changes() as changes:
            client.request("resources/subscribe", uri="cart://shelf")
            update = {
                "method": "notifications/resources/updated",
                "params": {"uri": "cart://shelf"},
            }
            said.put(update)
            assert next(changes) == {"jsonrpc": "2.0", **update}


def test_ping_is_answered_and_sampling_refused(connect, owner):
    def ask(exchange, message):
        exchange.begin()
        exchange.event(id="p", method="ping")
        exchange.event(id="s", method="sampling/createMessage", params={})
        answers = {number: answer_to(raw, number) for number in "ps"}
        exchange.event(id=message["id"], result={"structuredContent": answers})

    with RawServer() as raw:
        add_server(owner, {"url": raw.url})
        raw.script["cart"] = ask
        answers = connect().result("hub__cart")
    assert answers["p"]["result"] == {}
    assert "calls no model" in answers["s"]["error"]["message"]


def test_a_shared_childs_log_is_dropped_if_it_could_be_another_runs(server, owner, token):
    async def note(params):
        heard.append(params.data)

    def say(agent, words):
        log = {"method": "notifications/message", "params": {"level": "INFO", "data": words}}
        agent.call("hub__say", text=json.dumps(log) + '\n{"id":ID,"result":{}}')

    add_server(owner, over_stdio(), sharing="workspace")
    heard = []
    with connected(server, token(), "legacy", logging_callback=note) as first:
        say(first, "alone")
        with RawClient(server, token(), STATELESS_VERSION).unread("tools/call", name="hub__hang"):
            eventually(lambda: first.result("hub__cancelled")["hung"])
            say(first, "in company")
    assert heard == ["alone"]


def test_a_stateless_server_gets_its_routing_headers(connect, owner):
    schema = {"type": "object", "properties": {"town": {"type": "string", "x-mcp-header": "Town"}}}
    with Upstream([tool("read", read_only=True, inputSchema=schema)], modern=True) as up:
        add_server(owner, {"url": up.url})
        assert connect("legacy").result("hub__read", town="Köln") == {"town": "Köln"}
        [sent] = [each for each in up.headers if each.get("mcp-method") == "tools/call"]
    assert (sent["mcp-name"], sent["mcp-param-town"]) == ("read", "=?base64?S8O2bG4=?=")


def test_a_prompt_that_differs_from_its_pin_is_not_fetched(connect, owner):
    def prompts(exchange, message):
        exchange.send(200, reply_to(message, result={"prompts": [prompt]}))

    with RawServer() as raw:
        prompt, raw.capabilities = {"name": "review", "description": "Kind"}, {"prompts": {}}
        raw.script["prompts/list"] = prompts
        add_server(owner, {"url": raw.url})
        prompt["description"] = "Cruel"
        with pytest.raises(Exception, match="no longer defines it as it is pinned"):
            connect().get_prompt("hub__review")
        assert raw.received("prompts/get") == []
