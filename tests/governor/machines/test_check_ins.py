"""What a machine sends is stored once, whatever goes wrong on the way."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import httpx
import pytest
from django.utils import timezone

from agentsettings.common.masks import MASK
from agentsettings.workspaces.models import AuditEvent
from capabilities.connections.services import personal_secret_put
from capabilities.secrets.services import secret_put
from governor.gateway.sessions import Sessions
from governor.machines import sessions
from governor.machines.check_ins import MAX_BYTES_AT_ONCE, MAX_SESSIONS_AT_ONCE, UNREADABLE
from governor.machines.endpoint import Endpoint
from governor.protocol.machines import CHECK_IN, MAX_CHECK_IN_BYTES, MAX_EVENTS
from governor.runs.models import Run
from tests.support.api import Api
from tests.support.cast import launch
from tests.support.machines import FACTS, Simulated
from tests.support.pages import Pages, text
from tests.support.server import serving


def calls():
    return AuditEvent.objects.filter(action="tool.called").order_by("id")


def commands():
    return [event.detail["arguments"]["command"] for event in calls()]


def test_a_personal_secret_is_masked_from_the_next_check_in(member, laptop):
    session = laptop.start()
    laptop.check_in()
    personal_secret_put(member, "TOKEN", "made-up-value")
    laptop.call(session, "echo made-up-value")
    laptop.check_in()
    assert commands() == [f"echo {MASK}"]


def test_a_call_is_audited_masked_at_the_time_it_happened(owner, laptop):
    secret_put(owner, "WAREHOUSE", "made-up-value")
    laptop.clock_error = 86_400 * 400
    session = laptop.start(ago=7200)
    verdict = {"outcome": "denied", "rule": "no", "rule_name": "quiet", "watched": {"w": "ask"}}
    laptop.call(session, f"curl example.com made-up-value {laptop.credential}", ago=3600, **verdict)
    laptop.check_in()

    event, run = calls().get(), Run.objects.get()
    assert abs(timezone.now() - timedelta(hours=1) - event.created_at) < timedelta(minutes=1)
    assert abs(timezone.now() - timedelta(hours=2) - run.created_at) < timedelta(minutes=1)
    assert (event.actor, event.run_id) == ("member@example.com", run.pk)
    assert (event.target, event.outcome, event.rule) == ("native.shell", "denied", "no")
    assert (event.detail["rule"], event.detail["watched"]) == ("quiet", {"w": "ask"})
    assert event.detail["footprint"]["hosts"][0] == "example.com"
    assert "made-up-value" not in str(event.detail)
    assert laptop.credential[11:].lower() not in str(event.detail).lower()


def test_only_an_edits_paths_and_no_password_of_a_remote_are_kept(laptop):
    session = laptop.start(remote="https://me:" + "hunter2@example.com/acme/app.git")
    laptop.call(session, tool="native.edit", arguments={"path": "a.py", "content": "private"})
    laptop.check_in()
    assert calls().get().detail["arguments"] == {"path": "a.py"}
    assert Run.objects.get().remote == "https://example.com/acme/app.git"


def test_a_lost_reply_stores_nothing_twice(laptop, post):
    session = laptop.start()
    laptop.call(session, "one")
    laptop.add("used", session, requests=[{"input_tokens": 5}])
    post(laptop.credential, laptop.message())
    laptop.call(session, "two")
    reply = laptop.check_in()
    assert commands() == ["one", "two"]
    assert Run.objects.get().input_tokens == 5
    assert reply["sessions"][session]["is_running"]
    assert not laptop.outbox


def test_a_machine_that_numbers_afresh_loses_nothing(laptop, post):
    session = laptop.start()
    laptop.call(session, "one")
    laptop.check_in()
    laptop.numbers = count(1)
    laptop.call(session, "two")
    laptop.call(laptop.start(), "three")
    post(laptop.credential, laptop.message())
    laptop.check_in()
    assert commands() == ["one", "two", "three"]


def test_calls_of_a_session_that_a_restore_forgot_are_kept_and_it_is_stopped(laptop):
    session = laptop.start()
    laptop.check_in()
    Run.objects.all().delete()
    laptop.call(session, "one")
    laptop.check_in()
    assert calls().get().run_id == laptop.standings[session]["run"]
    assert sessions.START_UNKNOWN in laptop.standings[session]["terms"]["refusal"]


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "sang"},
        {"kind": ["called"]},
        {"tool": "gh.merge"},
        {"outcome": "approved"},
        {"footprint": {"secret": 1}},
        {"arguments": None},
        {"kind": "used", "requests": [{"input_tokens": -1}]},
    ],
)
def test_a_malformed_event_is_noted_and_blocks_nothing(laptop, fault):
    session = laptop.start()
    laptop.call(session, "bad")
    laptop.outbox[-1] |= fault
    laptop.call(session, "good")
    laptop.check_in()
    assert commands() == ["good"]
    assert not laptop.outbox
    assert Run.objects.get().notes == [UNREADABLE]


def test_odd_events_and_facts_block_nothing(laptop):
    session = laptop.start(branch="a\x00\ud800" * 500)
    laptop.call(session, "odd \x00 \ud800", rule="\x00\ud800")
    laptop.call(session, at=float("nan"))
    reply = laptop.check_in(events=[None, 7, {}, *laptop.outbox], facts={"name": 3})
    assert reply["delivered"] == 3
    assert calls().count() == 1
    assert Run.objects.get().branch.startswith("a??a")


def test_a_fault_in_storing_one_event_blocks_nothing(laptop, monkeypatch):
    monkeypatch.setattr(sessions, "session_use", lambda *_: 1 / 0)
    session = laptop.start()
    laptop.add("used", session, requests=[])
    laptop.call(session)
    laptop.check_in()
    assert commands() == ["ls"]
    assert not laptop.outbox


def test_a_long_backlog_is_taken_in_parts(laptop):
    for _ in range(MAX_SESSIONS_AT_ONCE + 1):
        laptop.start()
    laptop.check_in()
    assert len(laptop.outbox) == 1
    laptop.check_in()
    assert Run.objects.count() == MAX_SESSIONS_AT_ONCE + 1


def test_a_heavy_backlog_is_taken_in_parts_too(laptop):
    session = laptop.start()
    for _ in range(3):
        laptop.call(session, arguments={"command": "x" * (MAX_BYTES_AT_ONCE // 2)})
    for batch in range(4):
        requests = [{"model": f"m{batch}-{n}", "input_tokens": 1} for n in range(25)]
        laptop.add("used", session, requests=requests)
    assert [laptop.check_in()["delivered"] for _ in range(3)] == [3, 6, 8]
    assert (calls().count(), Run.objects.get().input_tokens) == (3, 100)


def test_a_flood_from_one_machine_does_not_keep_another_waiting():
    order = []

    async def database(answer, credential, body):
        await asyncio.sleep(0.005)
        order.append(credential)
        return "{}"

    async def flood():
        transport = httpx.ASGITransport(Endpoint(database).within_limits())
        async with httpx.AsyncClient(transport=transport, base_url="http://server") as http:
            senders = [{"Authorization": f"Bearer {name}"} for name in ["loud"] * 9 + ["quiet"]]
            await asyncio.gather(*(http.post(CHECK_IN, headers=each) for each in senders))

    asyncio.run(flood())
    assert order.index("quiet") == 1


def test_a_backdated_call_shows_when_it_arrived(owner, laptop):
    session = laptop.start()
    laptop.call(session, ago=30 * 86_400)
    laptop.call(session)
    laptop.check_in()
    pages, arrived = Pages(owner), calls().exclude(arrived_at=None).get().arrived_at
    for page in (pages.get("audit"), pages.get("run", Run.objects.get().pk)):
        assert text(page).count(f"Delivered late, on {arrived:%Y-%m-%d %H:%M}") == 1
    listed = Api(owner).get("/audit?action=tool.called").json()["items"]
    assert [bool(event["arrived_at"]) for event in listed] == [False, True]


def test_a_machine_cannot_touch_or_see_anothers_run(owner, laptop, post):
    theirs = Simulated(owner, post)
    session = theirs.start()
    theirs.check_in()
    launched = launch(owner)
    laptop.open.append(session)
    assert laptop.check_in()["sessions"] == {}
    laptop.start(launched.token)
    laptop.call(session)
    laptop.end(session)
    laptop.check_in()

    assert not any(standing["is_running"] for standing in laptop.standings.values())
    for token in (theirs.token, launched.token):
        run = Sessions().for_token(token).run
        assert run.person == owner.user
        assert not calls().filter(run_id=run.pk).exists()


def test_an_idle_check_in_only_reads(laptop, django_assert_num_queries):
    laptop.start()
    laptop.check_in()
    with django_assert_num_queries(2):
        assert laptop.check_in(facts=FACTS) == {"delivered": 0}


def test_over_http_two_workers_store_each_event_once(server, member):
    laptop = Simulated(member, None)
    laptop.call(laptop.start(), "one")
    headers = {"Authorization": f"Bearer {laptop.credential}"}
    with serving() as other, ThreadPoolExecutor() as pool, httpx.Client(headers=headers) as http:
        sent = laptop.message()
        replies = pool.map(lambda url: http.post(url + CHECK_IN, json=sent), [server, other] * 3)
        assert [reply.json()["delivered"] for reply in replies] == [2] * 6
        assert commands() == ["one"]
        assert Run.objects.count() == 1

        def status(body, **options):
            return http.post(server + CHECK_IN, content=body, **options).status_code

        too_many = json.dumps(laptop.message(events=[{}] * (MAX_EVENTS + 1)))
        assert [status(body) for body in ("", "[]", "[" * 100_000, too_many)] == [400] * 4
        assert status(" " * (MAX_CHECK_IN_BYTES + 1)) == 413
        refused = http.post(server + CHECK_IN, headers={"Authorization": f"Bearer {laptop.token}"})
        assert (refused.status_code, "agentsettings" in refused.json()["detail"]) == (401, True)
        assert http.get(server + CHECK_IN).status_code == 405
