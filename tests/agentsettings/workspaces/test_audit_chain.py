"""Each tampering is a plain write to the test's own database."""

import threading
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
from click.testing import CliRunner
from django.db import connection, transaction
from django.utils import timezone

from agentsettings.cli import main
from agentsettings.common import vault
from agentsettings.workspaces.chain import retention, sealing, signing, verifying
from agentsettings.workspaces.chain.amending import amend
from agentsettings.workspaces.chain.sealing import seal_new_events
from agentsettings.workspaces.models import AuditChain, AuditEvent, AuditSeal, Workspace
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    workspace_update,
)
from capabilities.secrets import rotation
from governor.gateway import calls
from governor.gateway.holds import closing
from governor.gateway.judging import Request
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.runs.lifecycle.ending import run_cancel
from profiles.services.lifecycle import profile_delete
from tests.support.cast import launch, make_profile
from tests.support.races import race

on_postgres = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")


def log(workspace, days_ago=0, **values):
    at = timezone.now() - timedelta(days=days_ago)
    values = {"action": "tool.called", "target": "hub.read", "outcome": "allowed"} | values
    return AuditEvent.objects.create(workspace=workspace, created_at=at, **values).pk


def row(event_id):
    return AuditEvent.objects.filter(pk=event_id)


def findings(actor, head=""):
    stretch = verifying.verify(actor, head=head)
    found = stretch.problems
    while stretch.next:
        stretch = verifying.verify(actor, after=stretch.next)
        found += stretch.problems
    return [(problem.kind, problem.event or problem.seal) for problem in found]


def head_of(workspace):
    return verifying.standing_of(workspace).head


@pytest.fixture
def events(workspace, outsider, monkeypatch):
    """Ten events, 50 to 5 days old, with a seal each. Another workspace has the ids between."""
    monkeypatch.setattr(verifying, "EVENTS_AT_ONCE", 3)
    AuditEvent.objects.all().delete()
    ids = []
    for days_ago in range(50, 0, -5):
        log(outsider.workspace)
        ids.append(log(workspace, days_ago))
    seal_new_events()
    return ids


def test_an_untouched_log_passes(owner, outsider, workspace, events):
    assert workspace.seals.count() == 10
    assert findings(owner, head_of(workspace)) == findings(outsider) == []


def test_digests_stay_as_stored_seals_have_them():
    at = datetime(2026, 3, 1, tzinfo=UTC)
    event = {"id": 1, "created_at": at, "run_id": None, "detail": {"b": 1e22, "a": ["é\0", 0.5]}}
    text = (
        '{"created_at":"2026-03-01T00:00:00.000000+00:00",'
        '"detail":{"a":["\\u00e9?",0.5],"b":10000000000000000000000},"id":1}'
    )
    assert signing.digest(event) == sha256(text.encode()).digest()[:16]


def test_an_edit_to_any_column_is_found(owner, events):
    edits = {
        "created_at": timezone.now(), "arrived_at": timezone.now(), "actor": "x", "action": "x",
        "target": "x", "detail": {"a": None}, "run_id": 0, "profile_id": 1, "profile_version": 1,
        "rule": "x", "outcome": "denied", "amends": 1,
    }  # fmt: skip
    assert {*edits, "id", "workspace"} == {field.name for field in AuditEvent._meta.fields}
    for name, value in edits.items():
        with transaction.atomic():
            row(events[4]).update(**{name: value})
            assert findings(owner) == [("edited", events[4])], name
            transaction.set_rollback(True)


def test_missing_and_inserted_events_are_named(owner, outsider, workspace, events):
    row(events[1]).delete()
    row(events[-1]).delete()
    row(events[5] - 1).update(workspace=workspace)
    log(workspace, id=-1)
    seal_new_events()
    assert findings(owner) == [
        ("inserted", -1),
        ("missing", events[1]),
        ("inserted", events[5] - 1),
        ("missing", events[-1]),
    ]
    assert findings(outsider) == [("missing", events[5] - 1)]


@pytest.mark.parametrize("number", [1, 4, 10])
@pytest.mark.parametrize(
    "edit", [None, {"entries": b"x"}, {"last_id": 1}, {"previous": "x"}, {"signature": "x"}]
)
def test_a_bad_seal_is_named_and_the_rest_are_checked(owner, workspace, events, number, edit):
    seal = workspace.seals.filter(number=number)
    seal.update(**edit) if edit else seal.delete()
    row(events[6]).update(actor="x")
    log(workspace)
    seal_new_events()
    assert sorted(findings(owner)) == [("edited", events[6]), ("seal", number)]


def test_cutting_off_the_end_needs_the_key(owner, workspace, events):
    workspace.seals.filter(number__gt=8).delete()
    workspace.audit_events.filter(id__gt=events[7]).delete()
    assert findings(owner) == [("seal", 9)]

    last = workspace.seals.last()
    ends = {"last_number": 8, "last_signature": last.signature, "sealed_through": last.last_id}
    AuditChain.objects.filter(workspace=workspace).update(**ends, newest_at=last.newest_at)
    log(workspace)
    seal_new_events()
    assert findings(owner) == [("chain", None)]
    assert "was edited" in verifying.standing_of(workspace).error


def test_a_kept_head_finds_a_chain_that_was_rolled_back_or_remade(owner, workspace, events):
    earlier = AuditChain.objects.get(workspace=workspace)
    last = log(workspace)
    seal_new_events()
    kept = head_of(workspace)

    earlier.save()
    workspace.seals.filter(number=11).delete()
    row(last).update(actor="x")
    seal_new_events()
    assert (findings(owner), findings(owner, kept)) == ([], [("head", 11)])

    kept = head_of(workspace)
    workspace.seals.all().delete()
    earlier.delete()
    assert findings(owner) == [("chain", None)]
    seal_new_events()
    assert findings(owner, kept) == [("head", 11)]


def test_no_other_ciphertext_can_be_the_key(owner, outsider, workspace, events):
    chosen = vault.encrypt(f"\xff{workspace.pk}:chosen")
    for ciphertext in (chosen, outsider.workspace.chain.ciphertext, "é"):
        AuditChain.objects.filter(workspace=workspace).update(ciphertext=ciphertext)
        assert "key was replaced" in verifying.verify(owner).problems[0].message

    amend(row(events[0]), outcome="failed")
    sealing.chain_restart(owner)
    seal_new_events()
    assert findings(owner) == []
    assert workspace.audit_events.first().action == "audit.chain_restarted"


def test_the_chain_outlives_a_new_server_key(owner, workspace, events, settings, monkeypatch):
    monkeypatch.setattr(rotation, "connection", type("NotSqlite", (), {"vendor": ""}))
    old, kept = vault.keys()[0], head_of(workspace)
    settings.ENCRYPTION_KEY_FILE, settings.ENCRYPTION_KEY = None, f"new,{old}"
    rotation.reencrypt()
    settings.ENCRYPTION_KEY = "new"
    assert findings(owner, kept) == []


def test_what_the_gateway_changes_later_is_accounted_for(owner, workspace):
    grants = {"capability_allowlist": ["supacloud.full"], "interactive_approvals": True}
    session = Sessions().for_token(launch(owner, make_profile(owner, "Caller", **grants)).token)

    def call(tool, **arguments):
        return calls.admit(calls.judge(session, Request(tool, arguments)))

    calls.record_failure(call("memory.search", query="a"), "Before it was sealed")
    slow, holds = call("memory.search", query="b"), [call("backlog.create", title=t) for t in "abc"]
    seal_new_events()
    assert workspace.chain.sealed_through == workspace.audit_events.first().pk

    calls.record_failure(slow, "After it was sealed")
    decision_take(owner, holds[0].hold_id, Answer(approves=True))
    decision_take(owner, holds[1].hold_id, Answer(approves=False))
    closing.close_those_over()
    assert findings(owner) == []
    seal_new_events()
    amendments = workspace.audit_events.filter(action="audit.amended").order_by("id")
    outcomes = [each.detail["after"]["outcome"] for each in amendments]
    assert (outcomes, findings(owner)) == (["failed", "approved", "denied"], [])


def test_an_amendment_cannot_be_undone_forged_or_used_as_cover(owner, workspace, events):
    undone, forged, covered, twice = events[:4]
    row(covered).update(actor="x")
    for each in (undone, covered, twice):
        amend(row(each), outcome="approved")
    amend(row(twice), outcome="denied")
    row(undone).update(outcome="allowed")
    amend(row(forged), outcome="denied")
    planted = AuditEvent.objects.get(amends=forged)
    row(planted.pk).update(detail=planted.detail | {"signature": "0" * 64})
    seal_new_events()
    assert findings(owner) == [("edited", each) for each in (undone, forged, covered)]


def test_a_change_between_closing_and_sealing_passes(owner, workspace, monkeypatch):
    event_id = log(workspace)

    def meanwhile():
        amend(row(event_id), outcome="failed")
        return True

    monkeypatch.setattr(sealing, "_writers_have_finished", meanwhile)
    seal_new_events()
    amend(row(event_id), rule="later")
    assert (AuditEvent.objects.filter(amends=event_id).count(), findings(owner)) == (2, [])


def test_retention_keeps_the_chain_valid(owner, workspace, events):
    old, last_to_go, kept = (workspace.seals.get(number=n).head for n in (1, 5, 10))
    late = log(workspace, 400, arrived_at=timezone.now())
    workspace_update(owner, audit_retention_days=28)
    seal_new_events()
    retention.delete_expired_events()
    assert sorted(workspace.audit_events.values_list("id", flat=True))[:-1] == [*events[5:], late]
    assert (findings(owner, kept), findings(owner, old)) == ([], [("head", 1)])
    assert (findings(owner, last_to_go), findings(owner, f"5:{'0' * 64}")) == ([], [("head", 5)])


def test_the_head_of_a_log_that_has_all_expired_still_passes(owner, workspace, events, monkeypatch):
    workspace_update(owner, audit_retention_days=7)
    seal_new_events()
    later = timezone.now() + timedelta(days=8)
    monkeypatch.setattr(timezone, "now", lambda: later)
    retention.delete_expired_events()
    assert (workspace.seals.count(), findings(owner, head_of(workspace))) == (0, [])
    assert findings(owner, f"11:{'0' * 64}") == [("head", 11)]


def test_deleting_what_events_speak_of_changes_none(owner, member, workspace):
    project_create(owner, name="app")
    profile = make_profile(owner)
    run = launch(member, profile, project="app").run
    log(workspace, actor=member.user.email, run_id=run.pk, profile_id=profile.pk)
    seal_new_events()
    run_cancel(owner, run.pk)
    member_remove(owner, member.user.pk)
    profile_delete(owner, profile)
    project_delete(owner, "app")
    run.delete()
    member.user.delete()
    seal_new_events()
    assert findings(owner) == []


def test_a_deletion_dressed_as_retention_is_found(owner, workspace, events):
    Workspace.objects.filter(pk=workspace.pk).update(audit_retention_days=7)
    retention.delete_expired_events()
    assert (workspace.audit_events.count(), findings(owner)) == (10, [("chain", None)])

    workspace_update(owner, audit_retention_days=90)
    workspace.audit_events.filter(id__lte=events[2]).delete()
    workspace.seals.filter(number__lte=3).delete()
    workspace.seals.filter(number=4).update(newest_at=timezone.now() - timedelta(days=99))
    retention.delete_expired_events()
    assert findings(owner) == [("seal", 1), ("seal", 4)]

    chain = AuditChain.objects.filter(workspace=workspace)
    chain.update(expired_number=4, expired_through=events[3])
    workspace_update(owner, audit_retention_days=7)
    retention.delete_expired_events()
    assert ("chain", None) in findings(owner)


def test_an_old_log_is_sealed_in_bounded_steps(owner, workspace, monkeypatch):
    monkeypatch.setattr(sealing, "EVENTS_AT_ONCE", 2)
    monkeypatch.setattr(sealing, "STEPS_PER_SWEEP", 1)
    AuditEvent.objects.all().delete()
    ids = [log(workspace) for _ in range(7)]
    for reached in (ids[3], ids[6]):
        seal_new_events()
        assert verifying.standing_of(workspace).sealed_through == reached
    assert findings(owner) == []


def test_the_page_says_how_far_it_is_sealed(workspace, pages):
    assert "Nothing is sealed yet" in pages.client.get(workspace.url("audit")).text
    last = log(workspace)
    seal_new_events()
    assert f"Sealed through event {last}" in pages.client.get(workspace.url("audit")).text


def test_the_command_names_findings_and_exits_1(server, workspace, api, events):
    def verify(*options):
        variables = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        result = CliRunner().invoke(main, ["audit", "verify", *options], env=variables)
        return result.exit_code, result.output

    status, output = verify("--head", head_of(workspace))
    assert (status, "match their seals: 10." in output) == (0, True)
    assert output.endswith(f"Head: {head_of(workspace)}\n")
    assert verify("--head", "")[0] == 2
    row(events[8]).update(actor="x")
    status, output = verify()
    assert (status, output.splitlines()[0]) == (1, f"Event {events[8]} was edited.")
    assert CliRunner().invoke(main, ["audit", "--run", "1", "verify"]).exit_code == 2
    api.post("/audit/chain/restart")
    assert verify() == (1, "Error: Nothing is sealed yet. Try again in 15 seconds.\n")


def test_two_nodes_seal_each_event_once(transactional_db, owner, workspace):
    for _ in range(3):
        last = log(workspace)
        assert race(seal_new_events, seal_new_events) == [None, None]
    assert (AuditSeal.objects.count(), AuditSeal.objects.last().last_id) == (3, last)
    assert findings(owner) == []


@on_postgres
@pytest.mark.parametrize("slow", ["insert", "change"])
def test_sealing_waits_for_a_slow_commit(transactional_db, owner, workspace, monkeypatch, slow):
    monkeypatch.setattr(sealing, "PAUSES", [0.01])
    first, written, may_commit = log(workspace), threading.Event(), threading.Event()

    def write_slowly():
        with transaction.atomic():
            log(workspace) if slow == "insert" else amend(row(first), outcome="failed")
            written.set()
            may_commit.wait(10)

    def seal_meanwhile():
        written.wait(10)
        log(workspace)
        seal_new_events()
        may_commit.set()

    assert race(write_slowly, seal_meanwhile) == [None, None]
    seal_new_events()
    assert workspace.chain.sealed_through == workspace.audit_events.first().pk
    assert findings(owner) == []
