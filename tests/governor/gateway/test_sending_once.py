"""Whatever goes wrong on the way, a write is sent once, and a failure ends only its own call."""

import gzip
import json

import pytest
from mcp.shared.exceptions import MCPError

from capabilities.mcps.client.targets import UpstreamError
from capabilities.mcps.services import server_update
from capabilities.models import McpServer
from governor.gateway.models import Charge
from tests.support.raw_server import STREAM, RawServer, over_stdio, reply_to
from tests.support.server import eventually
from tests.support.upstreams import add_server

HUB = {"capability_allowlist": ["hub.*"]}
DONE = {"content": [], "structuredContent": {"done": True}}


@pytest.fixture
def raw(server, owner):
    with RawServer() as raw:
        add_server(owner, {"url": raw.url})
        yield raw


def health():
    return McpServer.objects.get(name="hub").health


def error_body(message, code=-32000):
    return json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}})


def test_an_http_error_brings_its_reason_and_leaves_the_server_healthy(connect, raw):
    agent = connect(**HUB)
    reasons = [(status, "Quota used up") for status in (400, 403, 429, 500, 504)]
    reasons += [
        (400, "Invalid session: the checkout has closed"),
        (404, "No such checkout session"),
    ]
    for sent, (status, reason) in enumerate(reasons, 1):
        answer = status, error_body(reason).encode(), {"Retry-After": "7"}
        raw.script["add"] = lambda exchange, _, answer=answer: exchange.send(*answer)
        with pytest.raises(MCPError, match=f"{reason}.* Retry after 7 seconds") as raised:
            agent.call("hub__add")
        assert (raised.value.code, raised.value.data) == (-32000, {"retryAfter": 7})
        assert (len(raw.calls("add")), health()) == (sent, "healthy")
    assert len(raw.sessions) == 1


def test_a_plain_429_brings_its_reason_too(connect, raw):
    raw.script["add"] = lambda exchange, _: exchange.send(429, b"Slow down", {"Retry-After": "7"})
    refusal = connect(**HUB).refusal("hub__add")
    assert refusal.endswith("HTTP 429: Slow down. Retry after 7 seconds.")
    assert (len(raw.calls("add")), health()) == (1, "healthy")


def test_a_write_is_made_in_a_new_session_if_the_old_one_was_plainly_forgotten(connect, raw):
    agent = connect(**HUB)
    agent.result("hub__cart")
    for status, body in [
        (404, ""),
        (404, error_body("Session not found", -32001)),
        (400, error_body("Bad Request: No valid session ID provided")),
        (400, "Invalid or missing session ID"),
    ]:
        raw.forgotten = status, body.encode()
        raw.sessions.clear()
        assert agent.result("hub__add", item="tea") == {"cart": ["tea"]}


def test_a_session_that_is_forgotten_in_other_words_costs_one_call(connect, raw):
    agent = connect(**HUB, ops_per_task=20)
    agent.result("hub__cart")
    plain, rpc = b"Whose session?", error_body("Whose session?").encode()
    for raw.forgotten in [(400, plain), (401, plain), (500, plain), (403, rpc), (200, rpc)]:
        raw.sessions.clear()
        with pytest.raises((MCPError, AssertionError), match="Whose session"):
            agent.result("hub__add", item="tea")
        assert agent.result("hub__add", item="jam") == {"cart": ["jam"]}


@pytest.mark.parametrize("status", [200, 404, 502])
def test_a_dropped_stream_is_resumed_or_its_outcome_is_unknown(connect, raw, status):
    def drop(exchange, message):
        exchange.begin()
        exchange.wfile.write(b'id: 1\nretry: 10\ndata:\n\nid: 2\ndata: {"jsonrpc":')

    def resume(exchange, _):
        if exchange.headers["Last-Event-ID"] != "1":
            return exchange.send(405)
        if status != 200:
            return exchange.send(status)
        exchange.begin()
        return exchange.event(id=raw.calls("add")[0]["id"], result=DONE)

    raw.script = {"add": drop, "GET": resume}
    if status == 200:
        assert connect(**HUB).result("hub__add") == {"done": True}
    else:
        assert "not be resumed. Its outcome is unknown" in connect(**HUB).refusal("hub__add")
    assert len(raw.calls("add")) == 1


def test_a_connection_that_went_stale_costs_no_call(connect, raw):
    def hang_up_on_a_kept_connection(exchange, message):
        if exchange.requests_on_this_connection > 1:
            return exchange.hang_up()
        return exchange.send(200, reply_to(message, result=DONE))

    raw.script = dict.fromkeys(["add", "cart"], hang_up_on_a_kept_connection)
    agent = connect(**HUB)
    assert agent.result("hub__add") == agent.result("hub__cart") == {"done": True}
    assert (len(raw.calls("add")), len(raw.calls("cart"))) == (1, 2)


def test_a_write_that_is_hung_up_on_is_not_sent_again(connect, raw):
    raw.script["add"] = lambda exchange, _: exchange.hang_up()
    assert "outcome is unknown" in connect(**HUB).refusal("hub__add")
    assert len(raw.calls("add")) == 1


def test_a_write_that_never_left_is_not_charged(connect, hub, upstream):
    agent = connect(**HUB)
    agent.result("hub__read")
    upstream.stop()
    refusal = agent.refusal("hub__write")
    assert "cannot connect" in refusal
    assert "taken effect" not in refusal
    assert not Charge.objects.exists()


def test_a_reply_over_the_limit_ends_only_its_call(connect, raw):
    def huge(wrap, headers):
        def send(exchange, message):
            result = {"content": [{"type": "text", "text": "x" * 17 * 2**20}]}
            exchange.send(200, wrap(reply_to(message, result=result)), headers)

        return send

    agent = connect(**HUB)
    agent.result("hub__add", item="tea")
    for raw.script["say"] in [
        huge(bytes, {}),
        huge(lambda body: gzip.compress(body, 1), {"Content-Encoding": "gzip"}),
        huge(lambda body: b"data: " + body + b"\n\n", STREAM),
        huge(lambda body: (b"data: " + b" " * 2**20 + b"\n") * 17, STREAM),
    ]:
        assert "over 16 MB" in agent.refusal("hub__say")
    assert (agent.call("hub__cart").content, health()) == ([], "healthy")
    assert agent.result("hub__cart") == {"cart": ["tea"]}


def test_a_childs_huge_or_broken_reply_ends_only_its_call(connect, owner):
    add_server(owner, over_stdio())
    agent = connect(**HUB)
    agent.result("hub__add", item="tea")
    for text, why in [
        ('{"jsonrpc":"2.0","id":ID,"result":{"content":"HUGE"}}', "over 16 MB"),
        ('{"result":{"content":"HUGE"},"jsonrpc":"2.0","id":ID}', "over 16 MB"),
        ('{"jsonrpc":"2.0","id":ID,"result":{content}}', "not valid JSON"),
    ]:
        assert why in agent.refusal("hub__say", text=text)
    assert agent.result("hub__cart") == {"cart": ["tea"]}


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_timeout_is_passed_on_as_a_cancellation_and_keeps_the_state(connect, owner, transport):
    with RawServer() as raw:
        config = {"url": raw.url} if transport == "http" else over_stdio()
        add_server(owner, config)
        server_update(owner, "hub", config=config | {"timeout": 2})
        agent = connect(**HUB)
        agent.result("hub__add", item="tea")
        assert "did not answer" in agent.refusal("hub__hang")
        seen = eventually(lambda: (seen := agent.result("hub__cancelled"))["cancelled"] and seen)
        assert seen["cancelled"] == seen["hung"]
        kept = agent.call("hub__cart")
        assert (kept.content, kept.structured_content) == ([], {"cart": ["tea"]})


@pytest.mark.parametrize("habit", ["exit", "ignore"])
def test_an_older_child_that_cannot_take_the_probe_connects(connect, owner, habit):
    add_server(owner, over_stdio(ON_PROBE=habit))
    assert connect(**HUB).result("hub__cart") == {"cart": []}


def test_a_servers_era_is_remembered(connect, owner, raw):
    raw.messages.clear()
    for name in ("First", "Second"):
        connect(name=name, **HUB).result("hub__cart")
    assert (len(raw.received("initialize")), len(raw.received("server/discover"))) == (2, 1)


@pytest.mark.parametrize("location", ["/mcp/", "http://elsewhere.invalid/mcp/"])
def test_a_trusted_server_may_redirect_only_within_its_origin(owner, location):
    def redirect(exchange, message):
        if exchange.path == "/mcp":
            return exchange.send(307, headers={"Location": location})
        return exchange.send(200, raw.answer(message, None))

    with RawServer(keeps_sessions=False) as raw:
        raw.script = dict.fromkeys(["server/discover", "initialize", "tools/list"], redirect)
        if location == "/mcp/":
            assert add_server(owner, {"url": raw.url}).tools.filter(name="add").exists()
        else:
            with pytest.raises(UpstreamError, match="redirects"):
                add_server(owner, {"url": raw.url})
