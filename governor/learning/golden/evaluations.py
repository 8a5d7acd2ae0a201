"""Starting, cancelling, marking and summing up the evaluations of a golden set."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from statistics import fmean

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Role
from governor.inbox.models import Decision
from governor.learning.golden.grading import grade_if_evaluated
from governor.learning.models import Evaluation, GoldenAction, Result
from governor.learning.proposals import ProfileProposal
from governor.learning.statistics import Rate, rate
from governor.runs.lifecycle.ending import cancel_with_descendants
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import Purpose, Run, Source
from governor.runs.planning.plans import Task
from profiles.models import Profile


# The API's description publishes this name.
class AuditStatus(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    INCOMPLETE = "incomplete"
    """Fewer than half of its cases were counted, so it does not replace the last pass rate."""


@dataclass(frozen=True)
class Summary:
    # A figure that is None was not measured, which is not the same as zero.
    id: int
    status: AuditStatus
    pass_rate: Rate | None
    judge_agreement: Rate | None
    mean_cost: float | None
    priced_cases: int
    cases: int
    disputed_cases: int
    version: int
    finished_at: datetime | None


@dataclass(frozen=True)
class Comparison:
    current: Summary
    proposed: Summary


def visible_evaluations(actor: Actor, profile: Profile) -> QuerySet[Evaluation]:
    evaluations = profile.evaluations.prefetch_related("results")
    return evaluations if actor.role is Role.OWNER else evaluations.filter(proposal=None)


def get_evaluation(actor: Actor, profile: Profile, evaluation_id: int) -> Evaluation:
    if evaluation := visible_evaluations(actor, profile).filter(pk=evaluation_id).first():
        return evaluation
    raise NotFound(f"“{profile}” has no audit {evaluation_id}.")


def evaluation_under_way(profile: Profile) -> Evaluation | None:
    return profile.evaluations.filter(proposal=None, finished_at=None).first()


def evaluation_start(actor: Actor, profile: Profile) -> Evaluation:
    with writing(actor, Right.MANAGE):
        profile.refresh_from_db()
        if evaluation_under_way(profile):
            raise Conflict("An audit is under way. Wait for it, or cancel it.")
        return _start(actor, Evaluation(profile=profile))


def proposal_evaluate(actor: Actor, profile: Profile, decision_id: int) -> Evaluation:
    """The current version is evaluated too, so that both sides run the same cases."""
    with writing(actor, Right.OWN):
        profile.refresh_from_db()
        pending = Decision.objects.pending().filter(profile=profile, kind=ProfileProposal.name)
        proposal = pending.filter(pk=decision_id).first()
        if proposal is None:
            raise NotFound(f"“{profile}” has no pending proposal {decision_id}.")
        if proposal.payload["version"] != profile.version:
            raise Conflict("The profile has changed since this was proposed.")
        if proposal.evaluations.filter(finished_at=None).exists():
            raise Conflict("This proposal is being audited already.")
        baseline = _start(actor, Evaluation(profile=profile))
        return _start(actor, Evaluation(profile=profile, proposal=proposal, baseline=baseline))


def evaluation_cancel(actor: Actor, profile: Profile, evaluation_id: int) -> Evaluation:
    """Cancelling a proposal's evaluation also cancels the baseline that was started with it."""
    with writing(actor, Right.MANAGE):
        evaluation = get_evaluation(actor, profile, evaluation_id)
        if evaluation.finished_at:
            raise Conflict("This audit has already ended.")
        both = profile.evaluations.filter(
            pk__in=[evaluation.pk, evaluation.baseline_id or evaluation.pk]
        )
        for each in both.filter(finished_at=None):
            _cancel(actor, each)
    return get_evaluation(actor, profile, evaluation_id)


def result_mark(
    actor: Actor, evaluation: Evaluation, result_id: int, *, passed: bool | None
) -> Result:
    """None takes the mark back."""
    with writing(actor, Right.MANAGE):
        result = evaluation.results.filter(pk=result_id).first()
        if result is None:
            raise NotFound(f"This audit has no result {result_id}.")
        if not result.is_settled:
            raise Conflict("This case is still being run or judged.")
        if passed is not None and not result.can_be_marked:
            raise Conflict("This case was not counted, so there is nothing to mark.")
        result.person_passed = passed
        result.save(update_fields=["person_passed"])
        detail = {"passed": passed}
        audit.record(actor, GoldenAction.MARKED, result, detail, profile_id=evaluation.profile_id)
    return result


def summarise(evaluation: Evaluation) -> Summary:
    results = evaluation.results.all()
    costs = [each.cost for each in results if each.cost is not None]
    pass_rate = _share(each.verdict for each in results)
    return Summary(
        id=evaluation.pk,
        status=_status(evaluation, pass_rate.sample if pass_rate else 0, len(results)),
        pass_rate=pass_rate,
        judge_agreement=_share(each.judge_agrees for each in results),
        mean_cost=fmean(costs) if costs else None,
        priced_cases=len(costs),
        cases=len(results),
        disputed_cases=sum(each.is_disputed for each in results),
        version=evaluation.version,
        finished_at=evaluation.finished_at,
    )


def latest_summary(profile: Profile) -> Summary | None:
    """The last complete evaluation of the profile itself, never one of a proposal."""
    ended = profile.evaluations.filter(proposal=None, cancelled_by="").exclude(finished_at=None)
    summaries = map(summarise, ended.prefetch_related("results").iterator(chunk_size=5))
    return next((each for each in summaries if each.status is AuditStatus.FINISHED), None)


def comparison_for(proposal: Decision) -> Comparison | None:
    evaluation = proposal.evaluations.first()
    if evaluation is None or evaluation.baseline is None:
        return None
    return Comparison(summarise(evaluation.baseline), summarise(evaluation))


def _start(actor: Actor, evaluation: Evaluation) -> Evaluation:
    profile = evaluation.profile
    cases = profile.cases.select_related("project")
    if not cases:
        raise Conflict(f"“{profile}” has no golden cases. Add one first.")
    evaluation.version = profile.version
    evaluation.save()
    runs: list[Run] = []
    for case in cases:
        if case.project is None:
            raise Conflict(f"The project of “{case}” has been deleted. Choose another for it.")
        run = run_launch(
            actor,
            project=case.project.name,
            profile=profile.slug,
            task=Task(case.prompt),
            source=Source.EVALUATION,
            queue=True,
            purpose=Purpose.EVALUATION,
            proposed=evaluation.proposal.payload["values"] if evaluation.proposal else None,
        ).run
        evaluation.results.create(name=case.name, checks=case.checks, rubric=case.rubric, run=run)
        runs.append(run)
    for run in runs:
        if not run.is_unfinished:  # A pre-flight check blocked it before it had a result.
            grade_if_evaluated(run)
    return evaluation


def _cancel(actor: Actor, evaluation: Evaluation) -> None:
    by = actor.user.email
    Evaluation.objects.filter(pk=evaluation.pk).update(cancelled_by=by, finished_at=timezone.now())
    runs = Run.objects.filter(pk__in=evaluation.results.values("run"))
    cancel_with_descendants(runs, by, f"Its audit was cancelled by {by}.")
    if evaluation.proposal_id is None:  # Admins read the log, but only owners may see proposals.
        audit.record(
            actor, GoldenAction.CANCELLED, evaluation.profile.slug, profile_id=evaluation.profile_id
        )


def _status(evaluation: Evaluation, counted: int, cases: int) -> AuditStatus:
    if evaluation.cancelled_by:
        return AuditStatus.CANCELLED
    if evaluation.finished_at is None:
        return AuditStatus.RUNNING
    return AuditStatus.FINISHED if counted * 2 >= cases else AuditStatus.INCOMPLETE


def _share(verdicts: Iterable[bool | None]) -> Rate | None:
    counted = [verdict for verdict in verdicts if verdict is not None]
    return rate(sum(counted), len(counted))
