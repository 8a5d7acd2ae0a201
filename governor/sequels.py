"""What follows a run's end, in order."""

from agentsettings.common.errors import without_undoing_the_rest
from governor.gateway.holds import closing, ledger
from governor.learning import evidence, selection, skill_proposals
from governor.learning.golden import grading
from governor.learning.rollouts import assignment
from governor.protocol.steps import StepBrief
from governor.runs import delegation, handoffs
from governor.runs.above import Choice, Side
from governor.runs.checks import judging, post_flight
from governor.runs.models import Run, Source
from governor.triggers import automations, schedules
from governor.triggers.workflows import handover, running
from profiles.models import Profile


def after_end(run: Run) -> None:
    """In the transaction that ended the run."""
    # Nothing may be left waiting for the run. A fault here undoes the end, so it can be retried.
    post_flight.summarise_gates(run)
    delegation.cancel_children(run)
    handoffs.call_off_unless_succeeded(run)
    judging.dismiss_judges(run)
    closing.close_those_of(run)
    if judgement := judging.conclude(run):
        if judgement.kind == grading.RUBRIC:
            grading.take_verdict(judgement)
        else:
            post_flight.take_judgement(judgement)
    grading.grade_if_evaluated(run)

    if run.source == Source.SESSION:
        # Its end says nothing of how the work went, but it may have changed model since a rating.
        with without_undoing_the_rest(f"After {run}, learn_from"):
            evidence.learn_from(run)
        return
    # A fault in one of these is logged, and the run has ended all the same. If it leaves a workflow
    # between two steps, the sweep takes that up.
    for step in (
        skill_proposals.propose_skill,
        evidence.learn_from,
        schedules.announce_if_scheduled,
        automations.announce_if_delivered,
        running.go_on_after,
    ):
        with without_undoing_the_rest(f"After {run}, {step.__name__}"):
            step(run)


def after_requeue(run: Run) -> None:
    """Forgets what the lost attempt left behind."""
    delegation.cancel_children(run)
    handoffs.call_off_unless_succeeded(run)
    delegation.forget_result(run)
    judging.forget_verdict(run)
    ledger.forget_withdrawn(run)


def step_brief(run: Run) -> StepBrief | None:
    """What the earlier steps of its workflow have left for it."""
    return handover.brief_for(run)


def has_steps_to_come(run: Run) -> bool:
    """Whether a workflow that is under way still needs its thread."""
    may_have = run.source == Source.WORKFLOW or run.first_in_thread_id is not None
    return may_have and running.under_way().filter(pk=run.thread).exists()


def choose_model(profile: Profile, agent: str, *, may_experiment: bool) -> Choice | None:
    """What earlier runs' ends have taught, for the next launch."""
    return selection.choose_model(profile, agent, may_experiment=may_experiment)


def choose_side(run: Run, *, agent: str | None, is_preview: bool) -> Side | None:
    """Its side of its profile's rollout, if there is one."""
    return assignment.side_for_launch(run, agent=agent, is_preview=is_preview)
