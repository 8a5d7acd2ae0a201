"""Everyday writes do not raise the workspace's revision, so gateways keep their sessions."""

import pytest
from django.db import connection

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.access import Right, set_role, writing
from agentsettings.workspaces.models import Workspace
from governor.gateway.sessions import Sessions
from governor.inbox.kinds import Answer
from governor.inbox.services import decision_take
from governor.runs.lifecycle import launching
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.lifecycle.launching import run_bind_checkout
from governor.runs.lifecycle.resuming import follow_up_queue
from governor.runs.planning.plans import build_plan
from governor.triggers.backlog import item_create, item_dispatch
from profiles.overlays.checkout import Files
from profiles.policy import natives_offered
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.decisions import approval, question, tool_changes


@pytest.fixture
def revision(workspace):
    return lambda: Workspace.objects.get(pk=workspace.pk).revision


def test_a_run_from_launch_to_review(owner, api, revision):
    profile, before = make_profile(owner, require_review=True), revision()
    run = api.post("/runs", {"project": "default", "profile": profile.slug}).json()["id"]
    assert api.post(f"/runs/{run}/finish", {"status": "succeeded"}).status_code == 200
    decision_take(owner, owner.workspace.decisions.get().pk, Answer(approves=True))
    assert api.get(f"/runs/{run}").json()["status"] == "succeeded"
    run_cancel(owner, follow_up_queue(owner, run, "Go on.").pk)
    assert revision() == before


def test_a_checkout_narrows_the_session_even_as_the_run_connects(owner, revision):
    owner.workspace.projects.update(trusted=True)
    launched, before = launch(owner, make_profile(owner, native_tools=["read", "edit"])), revision()
    assert launched.run.plan["native_tools"] == ["read", "edit"]
    narrowing = ['{"native_tools": ["read"]}']

    def bind_first(execute, sql, *args):
        if sql.startswith('UPDATE "runs_run" SET "last_seen_at"') and narrowing:
            run_bind_checkout(launched.run, Files(narrowing.pop()))
        return execute(sql, *args)

    with connection.execute_wrapper(bind_first):
        session = Sessions().for_token(launched.token)
    assert natives_offered(session.access) == ["read"]
    assert revision() == before


def test_a_plan_is_made_before_the_lock_and_again_if_it_is_outdated(owner, profile, monkeypatch):
    outside, depths = len(connection.atomic_blocks), []

    def build_then_edit(*args, **options):
        plan = build_plan(*args, **options)
        depths.append(len(connection.atomic_blocks) - outside)
        if len(depths) == 1:
            profile_update(owner, profile, {"max_turns": 7})
        return plan

    monkeypatch.setattr(launching, "build_plan", build_then_edit)
    assert launch(owner, profile).run.plan["max_turns"] == 7
    launch(owner, profile)
    assert depths == [0, 1, 0]


def test_work_from_the_backlog(owner, revision):
    before = revision()
    item_dispatch(owner, item_create(owner, project="default", title="Tidy").pk, None)
    assert revision() == before


def test_answering_a_held_call_or_a_question(owner, revision):
    run, before = launch(owner).run, revision()
    for decision in (approval(run), question(run)):
        decision_take(owner, decision.pk, Answer(approves=True, note="Yes."))
    assert revision() == before


def test_accepting_a_changed_tool_does_raise_it(owner, revision):
    [change], before = tool_changes(owner, "edit"), revision()
    decision_take(owner, change.pk, Answer(approves=True))
    assert revision() > before


def test_a_service_raises_it_even_inside_one_that_does_not(owner, revision):
    before = revision()
    with writing(owner, Right.MANAGE, changes_access=False):
        make_profile(owner)
    assert revision() > before


def test_a_launch_still_checks_the_role_once_it_has_its_turn(member):
    set_role(member.user, member.workspace, None)
    with pytest.raises(NotFound, match="not a member"):
        launch(member)
