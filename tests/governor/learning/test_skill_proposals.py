import pytest
from django.template.loader import render_to_string

from agentsettings.common.errors import Forbidden
from capabilities.models import Skill
from governor.inbox.kinds import KINDS, Answer
from governor.inbox.models import Decision
from governor.inbox.services import decision_take
from governor.protocol.outcomes import Outcome
from governor.runs.models import Run, Status
from governor.runs.reports import run_finish
from tests.support.cast import launch

LESSON = "Clear the build cache before bisecting. Stale objects make good commits look broken."
REWORDED = (
    "Always clear the build cache before bisecting: stale objects make good commits look bad."
)


def finish(actor, status=Status.SUCCEEDED, **report):
    run = launch(actor).run
    Run.objects.filter(pk=run.pk).update(report={"summary": "Done.", **report})
    run_finish(run, actor.user.email, Outcome(status))
    return run


def test_a_reflection_becomes_a_skill_only_when_an_admin_approves(admin, member):
    finish(member, reflection=LESSON)
    proposal, name = Decision.objects.get(), "clear-the-build-cache-before-bisecting"
    with pytest.raises(Forbidden):
        decision_take(member, proposal.pk, Answer(approves=True))
    assert name not in launch(member).run.plan["skills"]
    decision_take(admin, proposal.pk, Answer(approves=True))
    assert name in launch(member).run.plan["skills"]
    assert Skill.objects.get(name=name).instructions == LESSON


def test_rejecting_makes_no_skill(owner):
    finish(owner, reflection=LESSON)
    decision_take(owner, Decision.objects.get().pk, Answer(approves=False))
    assert not Skill.objects.filter(built_in=False).exists()


def test_a_failure_or_an_empty_reflection_proposes_nothing(owner):
    finish(owner, Status.FAILED, reflection=LESSON)
    finish(owner, reflection="None.")
    assert not Decision.objects.exists()


def test_near_duplicates_are_merged(owner):
    runs = [finish(owner, reflection=text).pk for text in (LESSON, REWORDED)]
    proposal = Decision.objects.get()
    assert proposal.payload["run_ids"] == runs
    decision_take(owner, proposal.pk, Answer(approves=True))
    finish(owner, reflection=REWORDED)
    assert not Decision.objects.pending().exists()
    finish(owner, reflection="Clear the browser's cookies before testing the sign-in page.")
    assert Decision.objects.pending().count() == 1


def test_a_draft_never_replaces_its_namesake(owner):
    finish(owner, skill={"name": "Writing tests", "description": "d", "instructions": "<b>x</b>"})
    proposal = Decision.objects.get()
    details = KINDS[proposal.kind].details(proposal)
    row = render_to_string("inbox/kinds/skill_proposal.html", {"details": details})
    assert "writing-tests-2" in row
    assert "&lt;b&gt;x" in row
    decision_take(owner, proposal.pk, Answer(approves=True))
    assert Skill.objects.get(built_in=False).name == "writing-tests-2"
