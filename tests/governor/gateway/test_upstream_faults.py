import asyncio

import pytest

from capabilities.mcps.client import addresses
from capabilities.mcps.client.targets import UpstreamError
from capabilities.mcps.services import server_connect, server_update, tool_update
from capabilities.models import McpServer
from tests.support.server import eventually
from tests.support.upstreams import Upstream, add_server

FULL = {"capability_allowlist": ["supacloud.full"]}


def health(server):
    return McpServer.objects.get(pk=server.pk).health


def test_a_silent_server_affects_only_its_own_calls(connect, owner, hub):
    with Upstream() as silent:
        stuck = add_server(owner, {"url": silent.url}, "stuck")
        server_update(owner, "stuck", config={"url": silent.url, "timeout": 1})
        silent.hangs, agent = True, connect(**FULL)
        waiting = agent.start("stuck__read")
        assert {"hub__read", "stuck__read"} <= agent.tools().keys()
        agent.result("hub__read")
        assert "did not answer within 1 seconds" in waiting.result().content[0].text
        assert health(stuck) == "unreachable"
        silent.hangs = False


def test_a_write_that_times_out_is_never_sent_again(connect, owner, hub, upstream):
    server_update(owner, "hub", config={"url": upstream.url, "timeout": 1})
    upstream.handlers["write"] = lambda *_: asyncio.sleep(30)
    assert "may have taken effect" in connect(**FULL).refusal("hub__write")
    assert upstream.calls == [("write", {})]


def test_a_forgotten_session_is_reopened_and_the_call_made_once(connect, hub, upstream):
    agent = connect(**FULL)
    agent.result("hub__read")
    upstream.stop()
    upstream.start()
    agent.result("hub__write")
    assert [name for name, _ in upstream.calls] == ["read", "write"]


def test_a_server_recovers_unaided_and_a_disabled_tool_stays_so(connect, owner, hub, upstream):
    tool_update(owner, "hub", "write", {"enabled": False})
    agent = connect(**FULL)
    agent.result("hub__read")
    upstream.stop()
    assert "“hub” failed" in agent.refusal("hub__read")
    assert health(hub) == "unreachable"
    upstream.start()
    agent.result("hub__read")
    eventually(lambda: health(hub) == "healthy")
    assert "hub__write" not in agent.tools()


def test_rejected_credentials_are_named_and_keep_the_tools(connect, hub, upstream):
    agent = connect(**FULL)
    agent.result("hub__read")
    upstream.status = 401
    assert "needs sign-in" in agent.refusal("hub__read")
    assert (health(hub), "hub__read" in agent.tools()) == ("needs_sign_in", True)


class TestWithoutHostTrust:
    """A stub resolver stands in for DNS, and every address here is the test's own server."""

    @pytest.fixture
    def named(self, monkeypatch, admin, upstream):
        monkeypatch.setattr(addresses, "resolve", lambda host: ["127.0.0.1"])
        with monkeypatch.context() as public:
            public.setattr(addresses, "is_public", lambda address: True)
            add_server(admin, {"url": f"http://tools.example:{upstream.port}/mcp"})
            yield public

    def test_requests_go_to_the_address_that_was_checked(self, named, upstream):
        assert upstream.headers[-1]["host"] == f"tools.example:{upstream.port}"

    def test_the_address_is_checked_again_on_connecting(self, connect, named, upstream):
        named.undo()
        upstream.headers.clear()
        assert "host trust permission" in connect(**FULL).refusal("hub__read")
        assert upstream.headers == []

    def test_the_address_is_looked_up_again_after_a_failure(self, connect, named, upstream):
        agent = connect(**FULL)
        agent.result("hub__read")
        upstream.stop()
        assert "cannot connect" in agent.refusal("hub__write")
        named.setattr(addresses, "resolve", lambda host: [])
        assert "does not resolve" in agent.refusal("hub__write")

    def test_a_redirect_is_not_followed(self, named, admin, upstream):
        upstream.status = 307
        with pytest.raises(UpstreamError, match="redirects"):
            server_connect(admin, "hub")


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1",
        "0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1",
        "64:ff9b::10.0.0.1", "2002:a00:1::",
    ],
)  # fmt: skip
def test_one_private_answer_among_public_ones_reaches_the_host(monkeypatch, address):
    answers = ["93.184.215.14", "2606:2800::1"]
    monkeypatch.setattr(addresses, "resolve", lambda host: answers)
    assert not addresses.reaches_host("https://tools.example/mcp")
    answers.append(address)
    assert addresses.reaches_host("https://tools.example/mcp")
