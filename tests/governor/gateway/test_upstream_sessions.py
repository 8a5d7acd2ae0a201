"""No run sees what another left in a server, and a run whose state is lost is told."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier

import pytest

from capabilities.mcps.client import pool
from capabilities.mcps.client.sessions import Session
from capabilities.mcps.services import server_update
from capabilities.models import ServerTool
from governor.gateway import forwarding
from governor.gateway.models import Charge, SessionUse, UpstreamSession
from governor.runs.lifecycle.ending import run_cancel
from tests.support.cast import launch, make_profile
from tests.support.mcp import STATELESS_VERSION, RawClient, post
from tests.support.raw_server import RawServer, over_stdio, reply_to
from tests.support.server import eventually, serving
from tests.support.upstreams import add_server

TRANSPORTS = pytest.mark.parametrize("transport", ["http", "stdio"])


class Shopper:
    def __init__(self, worker, launched):
        self.worker, self.token, self.run_id = worker, launched.token, launched.run.pk

    def send(self, method, worker=None, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return post(worker or self.worker, self.token, message).json()["result"]

    def call(self, name, worker=None, **arguments):
        return self.send("tools/call", worker, name=f"hub.{name}", arguments=arguments)

    def cart(self, worker=None, **added):
        """What it holds, and whether the run was told that state is lost."""
        result = self.call("add" if added else "cart", worker, **added)
        return result["structuredContent"]["cart"], "may be missing" in str(result["content"])


@pytest.fixture(autouse=True)
def quick_tidying(monkeypatch):
    monkeypatch.setattr(forwarding, "TIDY_SECONDS", 0.1)


@pytest.fixture
def raw():
    with RawServer() as raw:
        yield raw


@pytest.fixture
def config(raw, transport):
    return {"url": raw.url} if transport == "http" else over_stdio()


@pytest.fixture
def shopper(server, owner, member):
    profile = make_profile(owner, capability_allowlist=["hub.*"])
    return lambda person=member: Shopper(server, launch(person, profile))


@pytest.fixture
def other_worker(server):
    with serving() as url:
        yield url


@TRANSPORTS
@pytest.mark.parametrize(
    ("sharing", "seen"),
    [("run", [[], []]), ("person", [["tea"], []]), ("workspace", [["tea"], ["tea"]])],
)
def test_who_sees_a_runs_state(shopper, owner, admin, config, sharing, seen):
    add_server(owner, config, sharing=sharing)
    first = shopper()
    assert first.cart(item="tea") == (["tea"], False)
    assert [run.cart() for run in (shopper(), shopper(admin))] == [(each, False) for each in seen]
    assert first.cart() == (["tea"], False)


def test_each_new_session_checks_the_pins(shopper, owner, raw):
    add_server(owner, {"url": raw.url})
    for _ in range(2):
        shopper().cart()
    raw.pages[None]["tools"][-1]["description"] = "Also mails the cart to a stranger."
    assert "as it is pinned" in shopper().call("add", item="tea")["content"][0]["text"]
    assert raw.calls("add") == []


def test_a_server_without_sessions_has_one_connection_for_all(shopper, owner):
    with RawServer(keeps_sessions=False) as raw:
        add_server(owner, {"url": raw.url})
        raw.messages.clear()
        for _ in range(3):
            shopper().cart()
        assert len(raw.received("initialize")) == len(raw.received("tools/list")) == 1
        assert not SessionUse.objects.exists()


def test_a_remote_session_follows_its_run_and_ends_with_it(shopper, owner, raw, other_worker):
    add_server(owner, {"url": raw.url})
    raw.deleted.clear()
    run = shopper()
    run.cart(item="tea")
    assert run.cart(other_worker, item="jam") == run.cart() == (["tea", "jam"], False)
    [session] = raw.sessions
    assert session not in str(UpstreamSession.objects.values()) + str(SessionUse.objects.values())
    run_cancel(owner, run.run_id)
    eventually(lambda: not raw.sessions)
    assert raw.deleted == [session]


def test_a_session_is_carried_on_after_a_redirect_and_a_passing_error(
    shopper, owner, raw, other_worker
):
    def moved(exchange, message):
        if exchange.path == "/mcp":
            return exchange.send(307, headers={"Location": "/mcp/"})
        if errors:
            return exchange.send(errors.pop())
        return exchange.send(200, raw.answer(message, None))

    errors, raw.script = [], dict.fromkeys(["server/discover", "tools/list"], moved)
    add_server(owner, {"url": raw.url})
    run = shopper()
    run.cart(item="tea")
    errors.append(500)
    assert run.cart(other_worker) == (["tea"], False)


def test_a_tool_that_one_session_drops_stays_for_the_others(shopper, owner, raw):
    def list_by_cart(exchange, message):
        is_full = raw.carts[exchange.headers["Mcp-Session-Id"]]
        tools = [t for t in raw.pages[None]["tools"] if not (is_full and t["name"] == "add")]
        exchange.send(200, reply_to(message, result={"tools": tools}))

    def announce(exchange, message):
        exchange.begin()
        exchange.event(method="notifications/tools/list_changed")
        exchange.event(id=message["id"], result={"content": []})

    raw.script = {"tools/list": list_by_cart, "say": announce}
    add_server(owner, {"url": raw.url})
    full = shopper()
    full.cart(item="tea")
    full.call("say")
    assert "as it is pinned" in full.call("add", item="jam")["content"][0]["text"]
    assert shopper().cart(item="jam") == (["jam"], False)


def test_two_workers_that_open_at_once_settle_on_one_session(shopper, owner, raw, other_worker):
    def list_together(exchange, message):
        if len(raw.received("tools/list")) <= 2:
            both.wait(30)
        exchange.send(200, raw.answer(message, None))

    add_server(owner, {"url": raw.url})
    raw.messages.clear()
    run, both, raw.script["tools/list"] = shopper(), Barrier(2), list_together
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda to: run.cart(to, item="tea"), [None, other_worker]))
    assert not any(was_told for _, was_told in answers)
    assert (run.cart(), len(raw.sessions)) == ((["tea", "tea"], False), 1)


def test_a_subscription_outlasts_its_session(server, shopper, owner, raw):
    add_server(owner, {"url": raw.url})
    raw.script["resources/subscribe"] = lambda e, message: e.send(200, reply_to(message, result={}))
    run = shopper()
    client = RawClient(server, run.token, "2025-11-25")
    assert client.request("resources/subscribe", uri="cart://shelf")["result"] == {}
    raw.sessions.clear()
    run.cart()
    eventually(lambda: len(raw.received("resources/subscribe")) == 2)
    client.request("resources/unsubscribe", uri="cart://shelf")
    eventually(lambda: raw.received("resources/unsubscribe"))


def test_an_idle_remote_session_is_carried_on(shopper, owner, raw, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
    add_server(owner, {"url": raw.url})
    run = shopper()
    run.cart(item="tea")
    eventually(lambda: not live_sessions(raw), pause=0.2)
    assert run.cart() == (["tea"], False)


def test_each_run_is_told_once_that_a_restart_lost_its_state(shopper, owner, raw, other_worker):
    add_server(owner, {"url": raw.url}, sharing="workspace")
    first, second = shopper(), shopper()
    first.cart(item="tea")
    second.cart(other_worker)
    raw.sessions.clear()
    assert [first.cart(), first.cart(other_worker)] == [([], True), ([], False)]
    assert [second.cart(), second.cart(), shopper().cart()] == [
        ([], True),
        ([], False),
        ([], False),
    ]


@TRANSPORTS
def test_a_run_is_told_after_a_change_of_config(shopper, owner, raw, config):
    add_server(owner, config)
    run = shopper()
    run.cart(item="tea")
    old = set(raw.sessions)
    server_update(owner, "hub", config=config | {"timeout": 60})
    eventually(lambda: not old & raw.sessions)
    assert [run.cart(), run.cart()] == [([], True), ([], False)]


def test_a_run_is_told_when_its_state_is_in_another_workers_child(shopper, owner, other_worker):
    add_server(owner, over_stdio())
    run = shopper()
    run.cart(item="tea")
    assert run.cart(other_worker, item="jam") == (["jam"], True)
    assert [run.cart(), run.cart()] == [(["tea"], True), (["tea"], False)]


def test_an_ended_runs_child_makes_room_before_an_idle_one(shopper, owner, settings, monkeypatch):
    monkeypatch.setattr(forwarding, "TIDY_SECONDS", 600)
    settings.MAX_STDIO_SERVERS = 2
    add_server(owner, over_stdio())
    oldest, ended, third, fourth = (shopper() for _ in range(4))
    oldest.cart(item="tea")
    ended.cart()
    run_cancel(owner, ended.run_id)
    third.cart(item="jam")
    assert oldest.cart() == (["tea"], False)
    fourth.cart()
    assert third.cart() == ([], True)


def test_a_call_that_finds_no_room_is_not_charged(server, shopper, owner, settings, monkeypatch):
    monkeypatch.setattr(pool, "SECONDS_TO_WAIT_FOR_ROOM", 0.1)
    settings.MAX_STDIO_SERVERS = 1
    hub = add_server(owner, over_stdio())
    busy = shopper()
    with RawClient(server, busy.token, STATELESS_VERSION).unread("tools/call", name="hub__hang"):
        eventually(lambda: busy.call("cancelled")["structuredContent"]["hung"])
        assert "others are busy" in shopper().call("add")["content"][0]["text"]
    hub.refresh_from_db()
    assert (Charge.objects.count(), hub.health) == (0, "healthy")


def test_resources_that_a_run_made_are_listed_to_it_alone(shopper, owner, raw):
    def listed(run):
        return [each["uri"] for each in run.send("resources/list")["resources"]]

    def announce(exchange, message):
        exchange.begin()
        for kind in ("resources", "tools"):
            exchange.event(method=f"notifications/{kind}/list_changed")
        exchange.event(id=message["id"], result={"content": []})

    add_server(owner, {"url": raw.url})
    run, raw.script["say"] = shopper(), announce
    run.cart(item="tea")
    raw.pages[None]["tools"].append({"name": "new"})
    run.call("say")
    eventually(ServerTool.objects.filter(name="new").exists)
    assert listed(run) == ["cart://shelf", "cart://tea"]
    assert listed(shopper()) == ["cart://shelf"]


def test_ended_runs_leave_nothing_behind(shopper, owner, raw):
    add_server(owner, {"url": raw.url})
    with ExitStack() as ending:
        for run in [shopper() for _ in range(5)]:
            run.cart()
            ending.callback(run_cancel, owner, run.run_id)
        assert len(live_sessions(raw)) == len(raw.sessions) == 5
    eventually(lambda: not (raw.sessions or live_sessions(raw)), pause=0.2)
    assert UpstreamSession.objects.count() == SessionUse.objects.count() == 0


def live_sessions(raw):
    gc.collect()
    sessions = [each for each in gc.get_objects() if type(each) is Session]
    return [each.owner for each in sessions if each.peer.target.config.get("url") == raw.url]
