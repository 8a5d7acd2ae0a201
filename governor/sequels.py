"""What follows a run's end, in order."""

from governor.gateway.holds import closing, ledger
from governor.learning import evidence, skill_proposals
from governor.learning.golden import grading
from governor.learning.selection import choose_model  # noqa: F401
from governor.runs import delegation
from governor.runs.checks import judging, post_flight, visual
from governor.runs.models import Judgement, Run
from governor.triggers import automations, schedules


def after_end(run: Run) -> None:
    post_flight.summarise_gates(run)
    skill_proposals.propose_skill(run)
    delegation.cancel_children(run)
    judging.deliver_judgement(run)
    judging.dismiss_judges(run)
    evidence.learn_from(run)
    grading.grade_if_audited(run)
    schedules.announce_if_scheduled(run)
    automations.announce_if_delivered(run)
    closing.close_those_of(run)


def after_requeue(run: Run) -> None:
    """Forgets what the lost attempt left behind."""
    delegation.cancel_children(run)
    delegation.forget_result(run)
    judging.forget_verdict(run)
    ledger.forget_withdrawn(run)


def after_judgement(judgement: Judgement) -> None:
    if judgement.kind == grading.RUBRIC:
        grading.take_verdict(judgement)
    else:
        visual.take_judgement(judgement)
