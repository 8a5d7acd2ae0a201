import json
from datetime import timedelta

import pytest
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.workspaces.chain import retention, sealing, verifying
from agentsettings.workspaces.chain.amending import amend
from agentsettings.workspaces.models import AuditEvent, AuditStream, User
from agentsettings.workspaces.services.workspaces import workspace_delete, workspace_update
from capabilities.mcps.client import addresses
from governor.inbox.models import Channel, Delivery
from governor.machines.check_ins import CheckIns
from governor.siem import receiver as receivers
from governor.siem import services, streaming
from tests.support import otlp
from tests.support.api import Api
from tests.support.machines import Simulated

KEY = "made-up-" + "ingest-key"
PATH_KEY = "made-up-" + "path-key"


@pytest.fixture
def receiver(owner):
    trust(owner)
    with otlp.receiving() as server:
        services.stream_set(owner, url=server.url, headers={"Authorization": f"Splunk {KEY}"})
        pump()
        server.records.clear()
        yield server


def trust(actor):
    actor.user.has_host_trust = True
    User.objects.filter(pk=actor.user.pk).update(has_host_trust=True)


def log(workspace, count=1, **values):
    values = {"actor": "owner@example.com", "action": "tool.called", "target": "hub.read"} | values
    events = [AuditEvent(workspace=workspace, **values) for _ in range(count)]
    return [event.pk for event in AuditEvent.objects.bulk_create(events)]


def pump(*, waited=False):
    """A sweep, and the tasks that it queues."""
    if waited:
        AuditStream.objects.update(due_at=timezone.now())
    sealing.seal_new_events()
    streaming.enqueue_due()
    while queued := DBTaskResult.objects.filter(task_path__endswith="send_events").first():
        queued.delete()
        streaming.send_events.call(*queued.args_kwargs["args"])


def ids(receiver):
    return [record["id"] for record in receiver.records if "id" in record]


def state():
    return AuditStream.objects.get()


def test_events_arrive_in_order_with_the_head(workspace, outsider, receiver, api, monkeypatch):
    monkeypatch.setattr(streaming, "EVENTS_AT_ONCE", 2)
    monkeypatch.setattr(streaming, "TURN_SECONDS", 0)
    pump()
    receiver.records.clear()
    detail = {"arguments": {"n": 1.5, "text": "é😀"}}
    sent = log(workspace, 4, outcome="denied", detail=detail, run_id=7)
    log(outsider.workspace)
    sent += log(workspace, created_at=timezone.now() - timedelta(days=3))
    pump()

    first, seal = receiver.records[0], receiver.records[-1]
    assert ids(receiver) == sent
    assert (receiver.path, receiver.headers["authorization"]) == ("/v1/logs", f"Splunk {KEY}")
    assert (first["name"], first["severity"]) == ("agentsettings.tool.called", 13)
    assert first["body"] == "owner@example.com called hub.read"
    assert (first["run_id"], first["agentsettings.workspace"]) == (7, workspace.slug)
    assert json.loads(first["detail"]) == detail
    assert first["time"] // 10**9 == int(AuditEvent.objects.get(pk=sent[0]).created_at.timestamp())
    assert seal["head"] == api.get("/audit/chain").json()["head"]


def test_a_later_change_arrives_as_an_amendment(workspace, receiver):
    (held,) = log(workspace, outcome="held")
    pump()
    amend(AuditEvent.objects.filter(pk=held), outcome="approved")
    pump()
    (amendment,) = [record for record in receiver.records if record.get("amends") == held]
    assert json.loads(amendment["detail"])["after"] == {"outcome": "approved"}


def test_a_call_that_a_machine_sends_late_arrives_with_its_place(owner, receiver):
    laptop = Simulated(
        owner, lambda key, sent: json.loads(CheckIns().answer(key, json.dumps(sent)))
    )
    session = laptop.start(remote="git@github.com:acme/app.git")
    laptop.check_in()
    pump()
    laptop.call(session, ago=3 * 86_400, rule_name="may-list")
    laptop.check_in()
    pump()
    (call,) = [record for record in receiver.records if record.get("action") == "tool.called"]
    place = [call[name] for name in ("project", "repository", "rule_name")]
    assert place == ["default", "github.com/acme/app", "may-list"]
    assert round((timezone.now().timestamp() - call["time"] / 10**9) / 86_400) == 3
    assert verifying.verify(owner).problems == []


def test_a_lost_answer_repeats_the_same_records(workspace, receiver):
    receiver.answers = [otlp.HANG_UP]
    sent = log(workspace, 2)
    pump()
    pump(waited=True)
    assert ids(receiver) == sent * 2
    assert len({record["log.record.uid"] for record in receiver.records if "id" in record}) == 2


@pytest.mark.parametrize(
    ("answer", "least", "most", "error"),
    [
        ((503, {}, {}), 7, 10, "answered 503"),
        ((429, {}, {"Retry-After": "120"}), 110, 120, "answered 429"),
        ((429, {}, {"Retry-After": "9" * 400}), 3500, 3600, "answered 429"),
        ((503, {}, {"Retry-After": "Fri, 01 Jan 2999 00:00:00 GMT"}), 3500, 3600, "answered 503"),
        ((400, {"message": "bad data"}, {}), 230, 300, "answered 400. bad data"),
        ((401, {"message": f"{KEY} is wrong"}, {}), 230, 300, "[redacted] is wrong"),
        ((302, {}, {"Location": "/elsewhere"}), 230, 300, "answered 302"),
        ((201, b"<html>Sign in", {}), 230, 300, "not OTLP"),
        ((201, {"partialSuccess": "odd"}, {}), 230, 300, "not OTLP"),
    ],
)
def test_a_refusal_skips_nothing(workspace, receiver, pages, answer, least, most, error):
    receiver.answers = [answer]
    sent = log(workspace, 2)
    pump()
    assert least < (state().due_at - timezone.now()).total_seconds() <= most
    assert error in pages.client.get(workspace.url("audit_handover")).text

    sent += log(workspace)
    pump()
    assert ids(receiver) == []
    pump(waited=True)
    assert (ids(receiver), state().failures) == (sent, 0)


def test_an_outage_backs_off_and_is_announced_once(workspace, receiver):
    Channel.objects.create(workspace=workspace, name="Ops")
    receiver.answers, waits = [(503, {}, {})] * 7, []
    log(workspace)
    for _ in range(7):
        pump(waited=True)
        waits.append((state().due_at - timezone.now()).total_seconds())
    assert waits[:6] == sorted(waits[:6])
    assert 230 < waits[6] <= 300
    assert [each.title for each in Delivery.objects.all()] == ["The audit stream is failing"]


def test_a_killed_sender_is_followed_once_its_lease_ends(workspace, receiver, monkeypatch):
    sent = log(workspace)
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):  # noqa: PT012
        killed.setattr(streaming, "_note_delivery", lambda *_: 1 / 0)
        pump()
    streaming.send_events.call(state().pk)
    assert ids(receiver) == sent
    pump(waited=True)
    assert ids(receiver) == sent * 2


def test_what_the_receiver_drops_is_logged_and_not_repeated(workspace, receiver):
    partial = {"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}}
    receiver.answers = [(200, partial, {})] * 9
    first, last = log(workspace, 2)
    for _ in range(4):
        pump()
    note = workspace.audit_events.get(action="audit_stream.rejected")
    assert note.detail == {"first": first, "last": last, "dropped": 1, "message": "too old"}
    assert ids(receiver) == [first, last, note.pk]
    assert state().rejected == 2


def test_a_request_that_is_too_large_is_split(workspace, receiver):
    receiver.limit = 4000
    sent = log(workspace, 6) + log(workspace, detail={"text": "x" * 5000})
    sent += log(workspace, detail={"text": "x"})
    pump()
    assert ids(receiver) == sent
    details = [json.loads(record["detail"]) for record in receiver.records if "id" in record]
    assert details[-2:] == [{"too_large": True}, {"text": "x"}]


def test_retention_waits_for_delivery(owner, workspace, receiver, monkeypatch):
    workspace_update(owner, audit_retention_days=7)
    receiver.answers = [(503, {}, {})]
    sent = log(workspace, 2)
    pump()
    later = timezone.now() + timedelta(days=8)
    monkeypatch.setattr(timezone, "now", lambda: later)
    retention.delete_expired_events()
    assert workspace.audit_events.count() == 3

    pump()
    retention.delete_expired_events()
    assert (ids(receiver)[-2:], workspace.audit_events.count()) == (sent, 0)


def test_an_owner_sets_tests_and_stops_it_on_the_page(owner, workspace, pages, api):
    trust(owner)
    client, page = pages.client, workspace.url("audit_handover")
    with otlp.receiving() as receiver:
        url = f"{receiver.url}/{PATH_KEY}/logs?key={KEY}"
        form = {"url": url, "headers": f"X-Key: {KEY}\r\n", "start": "oldest"}
        client.post(workspace.url("audit_stream"), form)
        assert (
            "accepted the test" in client.post(workspace.url("audit_stream_test"), follow=True).text
        )
        assert (receiver.path, receiver.headers["x-key"]) == (url.removeprefix(receiver.url), KEY)
        pump()
        assert ids(receiver) == sorted(workspace.audit_events.values_list("id", flat=True))
        receiver.answers = [(404, {"message": f"No /{PATH_KEY}/logs"}, {})]
        assert "404. No /[redacted]/logs" in api.post("/audit/stream/test").json()["detail"]

    shown = [client.get(page).text, client.get(workspace.url("audit_stream")).text]
    stored = [*AuditStream.objects.values(), *AuditEvent.objects.values()]
    assert "Up to date" in shown[0]
    everywhere = str([shown, stored, api.get("/audit/stream").json(), receiver.records])
    assert (KEY in everywhere, PATH_KEY in everywhere) == (False, False)
    client.post(workspace.url("audit_stream_remove"))
    assert api.get("/audit/stream").json() is None


@pytest.mark.parametrize(
    ("body", "status", "why"),
    [
        ({"url": "ftp://public.test"}, 422, "Use a URL"),
        ({"url": "https://[broken"}, 422, "Use a URL"),
        ({"url": "https://me:pw@public.test"}, 422, "Authorization header"),
        ({"url": "http://public.test"}, 422, "Use https"),
        ({"url": "https://nowhere.test"}, 422, "does not resolve"),
        ({"url": "https://inside.test"}, 403, "host trust"),
        ({"url": "https://public.test", "headers": {"Host": "x"}}, 422, "sets host"),
        ({"url": "https://public.test", "headers": {"a": "b\r\nc: d"}}, 422, "one line"),
        ({"url": "https://public.test", "headers": {"a": "b" * 8000}}, 422, "at most"),
    ],
)
def test_bad_settings_are_refused(owner, monkeypatch, body, status, why):
    User.objects.update(has_host_trust=False)
    hosts = {"public.test": ["93.184.215.14"], "inside.test": ["10.0.0.1"]}
    monkeypatch.setattr(addresses, "resolve", lambda host: hosts.get(host, []))
    reply = Api(owner).post("/audit/stream", body)
    assert (reply.status_code, why in reply.text) == (status, True)
    assert not AuditStream.objects.exists()


def test_a_host_that_turns_private_is_not_contacted(owner, monkeypatch):
    monkeypatch.delattr(receivers.Receiver, "_post")
    monkeypatch.setattr(addresses, "resolve", lambda host: ["93.184.215.14"])
    services.stream_set(owner, url="https://siem.test", headers={})
    monkeypatch.setattr(addresses, "resolve", lambda host: ["10.0.0.1"])
    pump()
    assert "private address" in state().last_error


def test_deleting_the_workspace_takes_its_chain_and_stream(owner, workspace, receiver):
    workspace_delete(owner, confirmation=workspace.slug)
    assert not AuditStream.objects.exists()
    assert not workspace.seals.exists()
