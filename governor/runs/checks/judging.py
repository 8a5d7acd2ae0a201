"""Having one run score another's work. The server calls no model: a runner executes the judge."""

from collections.abc import Sequence
from datetime import timedelta
from math import ceil

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces.access import find_actor, lock_workspace
from agentsettings.workspaces.models import Scope, Workspace
from agentsettings.workspaces.pacing import giving_way
from governor.protocol.outcomes import Failure
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import UNFINISHED, Exhibit, Judgement, Purpose, Run, Source, Status
from governor.runs.planning.plans import Task

# CLIs cut a tool's result short at about a dozen pictures.
EXHIBITS_PER_PAGE = 6
SPARE_TURNS = 20
MINUTES_TO_CLAIM = 30
UNCLAIMED = Q(purpose=Purpose.JUDGE, status=Status.QUEUED)


@transaction.atomic
def request_judgement(
    subject: Run, instructions: str, evidence: Sequence[Exhibit], kind: str
) -> Judgement:
    """Queues a judge. `evidence` is unsaved, and in the order in which it is to be read."""
    actor = find_actor(subject.person, subject.workspace.slug, Scope.RUN)
    if actor is None or subject.project is None:
        raise Conflict(f"Run {subject.pk} has lost its person or its project, so gets no judge.")
    turns = _pages(len(evidence)) + SPARE_TURNS
    judge = run_launch(
        actor,
        project=subject.project.name,
        profile=None,
        task=Task(instructions, subject.plan["agent"], subject.plan["model"], max_turns=turns),
        source=Source.TOOL,
        queue=True,
        parent=subject,
        purpose=Purpose.JUDGE,
    ).run
    judgement = Judgement.objects.create(judge=judge, subject=subject, kind=kind)
    for exhibit in evidence:
        exhibit.judgement = judgement
    Exhibit.objects.bulk_create(evidence)
    return judgement


def evidence_page(judge: Run, page: int) -> tuple[list[Exhibit], int]:
    """The exhibits on a page, counted from 1, and how many pages there are."""
    evidence = Exhibit.objects.filter(judgement__judge=judge)
    if page > (pages := _pages(evidence.count())):
        raise NotFound(f"The evidence ends at page {pages}.")
    return list(evidence[(page - 1) * EXHIBITS_PER_PAGE : page * EXHIBITS_PER_PAGE]), pages


@transaction.atomic
def verdict_give(judge: Run, score: float, reason: str) -> None:
    lock_workspace(judge.workspace_id)
    awaited = Judgement.objects.filter(judge=judge, judge__status=Status.RUNNING, score=None)
    if not awaited.update(score=score, reason=reason):
        raise Conflict("A verdict is given once, and this run has given its own.")


def forget_verdict(run: Run) -> None:
    Judgement.objects.filter(judge=run).update(score=None, reason="")


def dismiss_judges(run: Run) -> None:
    if run.status == Status.CANCELLED:
        for judge in run.children.filter(purpose=Purpose.JUDGE, status__in=UNFINISHED):
            end(judge, SYSTEM, Status.CANCELLED, f"Run {run.pk} was cancelled.")


def conclude(run: Run) -> Judgement | None:
    """The final judgement of a judge that has ended. Any other run has none."""
    if run.purpose != Purpose.JUDGE or not (
        judgement := Judgement.objects.filter(judge=run).first()
    ):
        return None
    if judgement.score is None:
        judgement.reason = f"The judge, {run}, gave no verdict. {run.status_reason}".strip()
        judgement.save(update_fields=["reason"])
    judgement.evidence.all().delete()
    return judgement


def give_up_on_unclaimed() -> None:
    limit = timezone.now() - timedelta(minutes=MINUTES_TO_CLAIM)
    overdue = Run.objects.filter(UNCLAIMED, last_seen_at__lte=limit, workspace__paused_at=None)
    for judge in giving_way(overdue):
        with transaction.atomic():
            lock_workspace(judge.workspace_id)
            if overdue.filter(pk=judge.pk).exists():
                reason = f"No runner took it within {MINUTES_TO_CLAIM} minutes."
                end(judge, SYSTEM, Status.FAILED, reason, failure=Failure.ABANDONED)


def restart_waits(workspace: Workspace) -> None:
    """No runner could take a judge while the workspace was paused."""
    workspace.runs.filter(UNCLAIMED).update(last_seen_at=timezone.now())


def _pages(exhibits: int) -> int:
    return max(1, ceil(exhibits / EXHIBITS_PER_PAGE))
