"""A workflow run, from its start to its end. Each step is an ordinary queued run.

A step's end queues the next one, in the same transaction. If that cannot be done, as during a
pause, the sweep does it later. Both hold the workspace's lock, so a step starts once.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from agentsettings.common.errors import (
    Conflict,
    Forbidden,
    NotFound,
    Refusal,
    Unavailable,
    explain,
    without_undoing_the_rest,
)
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import (
    Actor,
    Right,
    find_actor,
    lock_workspace,
    require_admitted,
    writing,
)
from agentsettings.workspaces.models import ApiToken, Project, Scope
from agentsettings.workspaces.pacing import giving_way
from agentsettings.workspaces.services.pausing import pause_reason_of
from agentsettings.workspaces.services.workspaces import project_named
from governor.inbox.notifications.delivery import notify
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import cancel_with_descendants
from governor.runs.lifecycle.launching import bind_profile, run_launch
from governor.runs.models import UNFINISHED, Run, Source, Status
from governor.runs.planning.plans import Task
from governor.triggers.models import MAX_TASK, Step, StepRun, Workflow, WorkflowAction, WorkflowRun
from governor.triggers.workflows.definitions import workflow_named
from governor.triggers.workflows.handover import prompt_for
from profiles.models import Profile

ENDED_BADLY = {Status.FAILED: "failed", Status.BLOCKED: "was blocked"}
STOPPED = ENDED_BADLY | {Status.CANCELLED: "was cancelled"}
BULKY = ["plan", "prompt", "report", "diff", "pull_request_body"]


def workflow_runs_of(actor: Actor, *, with_answers: bool = True) -> QuerySet[WorkflowRun]:
    """A member sees their own, and admins see all."""
    rows = WorkflowRun.objects.filter(workspace=actor.workspace)
    if not actor.is_admin:
        rows = rows.filter(person=actor.user)
    return (
        rows.select_related("workspace", "person", "first_run__project")
        .defer(*(f"first_run__{name}" for name in [*BULKY, "answer"]))
        .prefetch_related(Prefetch("steps", steps_to_show(with_answers=with_answers)))
    )


def steps_to_show(*, with_answers: bool) -> QuerySet[StepRun]:
    unread = BULKY if with_answers else [*BULKY, "answer"]
    steps = StepRun.objects.select_related("run__profile", "profile")
    return steps.defer("prompt", *(f"run__{name}" for name in unread))


def get_workflow_run(actor: Actor, run_id: int) -> WorkflowRun:
    if found := workflow_runs_of(actor).filter(pk=run_id).first():
        return found
    raise NotFound(f"There is no workflow run {run_id} that you can see.")


def under_way() -> QuerySet[WorkflowRun]:
    return WorkflowRun.objects.filter(ended_at=None)


def require_startable(actor: Actor, workflow: Workflow, project: Project) -> None:
    """So that nobody pays for the first step of a workflow that they could not finish."""
    for step in workflow.steps.all():
        try:
            _profile_of(actor, step, project)
        except Refusal as refusal:
            refusal.args = (f"{step} cannot run. {refusal}",)
            raise


def workflow_start(
    actor: Actor,
    name: str,
    *,
    project: str,
    task: str,
    source: Source,
    trigger: str = "",
    backlog_item: int | None = None,
) -> WorkflowRun:
    if not task.strip() or len(task) > MAX_TASK:
        raise ValidationError({"task": f"Say what to do, in at most {MAX_TASK:,} characters."})
    with writing(actor, Right.RUN, changes_access=False):
        workflow, place = workflow_named(actor, name), project_named(actor, project)
        require_startable(actor, workflow, place)
        started = WorkflowRun(
            workspace=actor.workspace,
            person=actor.user,
            name=workflow.name,
            task=task,
            source=source,
            trigger=trigger,
        )
        steps = [_copy_of(step, started) for step in workflow.steps.all()]
        first = _launch(actor, steps[0], len(steps), place, backlog_item, previous=None)
        started.first_run = steps[0].run = first
        started.save(force_insert=True)
        StepRun.objects.bulk_create(steps)
        detail = {"project": place.name, "source": source}
        audit.record(actor, WorkflowAction.STARTED, workflow, detail, run_id=first.pk)
        _advance(started.pk)  # A pre-flight check may have blocked it already.
    return get_workflow_run(actor, started.pk)


def workflow_cancel(actor: Actor, run_id: int) -> WorkflowRun:
    with writing(actor, Right.RUN, changes_access=False):
        going = get_workflow_run(actor, run_id)
        if going.ended_at:
            raise Conflict(f"Workflow run {run_id} has already ended.")
        cancel_all([going], actor.user.email, f"The workflow was cancelled by {actor.user}.")
    return get_workflow_run(actor, run_id)


def cancel_all(workflow_runs: Iterable[WorkflowRun], by: str, reason: str) -> None:
    """Call it with the workspace locked."""
    for going in workflow_runs:
        _end(going, by, Status.CANCELLED, reason)
        cancel_with_descendants(Run.objects.filter(step__workflow_run=going), by, reason)


def start_step(actor: Actor, going: WorkflowRun, number: int) -> None:
    """Call it with the workspace locked, once the steps before this one have succeeded."""
    steps, first = list(going.steps.select_related("run", "profile")), going.first_run
    if first.project is None:
        raise Conflict("Its project has been deleted.")
    step, previous = steps[number - 1], steps[number - 2].run if number > 1 else None
    step.run = _launch(actor, step, len(steps), first.project, first.backlog_item_id, previous)
    step.save(update_fields=["run"])
    _advance(going.pk)  # A pre-flight check may have blocked it already.


def go_on_after(run: Run) -> None:
    """In the transaction that ended the run."""
    if run.source == Source.WORKFLOW:
        _advance(run.thread)


def advance_those_between_steps() -> None:
    waiting = under_way().filter(workspace__paused_at=None)
    waiting = waiting.exclude(steps__run__status__in=UNFINISHED)
    for pk, workspace_id in giving_way(waiting.values_list("pk", "workspace")):
        with transaction.atomic(), without_undoing_the_rest(f"Advancing workflow run {pk}"):
            lock_workspace(workspace_id)
            _advance(pk)


def cancel_those_in_flight() -> None:
    """After a restore: their next step may have run since the backup. A review can still wait."""
    going = under_way().exclude(steps__run__status=Status.NEEDS_REVIEW)
    cancel_all(going, SYSTEM, "The deployment was restored from a backup.")


def workflow_runs_held(change: Change) -> Iterator[Holding]:
    actor = change.actor
    theirs = under_way().filter(workspace=actor.workspace, person=change.person)
    if count := theirs.count():
        yield Holding(
            f"{count:,} workflow {pluralize(count, 'run is,runs are')} cancelled.",
            partial(cancel_all, theirs, actor.user.email, change.reason),
        )


def runs_pinning_profile(profile: Profile) -> list[str]:
    to_come = StepRun.objects.filter(profile=profile, run=None)
    return _named(under_way().filter(steps__in=to_come).distinct())


def runs_pinning_project(project: Project) -> list[str]:
    return _named(under_way().filter(first_run__project=project))


def _named(workflow_runs: QuerySet[WorkflowRun]) -> list[str]:
    return [f"workflow run {pk} ({name})" for pk, name in workflow_runs.values_list("pk", "name")]


def _advance(pk: int) -> None:
    """With the workspace locked. It goes by what is stored, so a repeat does nothing."""
    if (going := under_way().filter(pk=pk).first()) is None:
        return
    steps = list(going.steps.select_related("run"))
    latest, run = next((step, step.run) for step in reversed(steps) if step.run)
    if run.is_unfinished:
        return
    if (status := Status(run.status)) in STOPPED:
        _end(going, SYSTEM, status, f"{latest} {STOPPED[status]}. {run.status_reason}")
    elif latest.number == len(steps):
        _end(going, SYSTEM, Status.SUCCEEDED, "")
    elif not pause_reason_of(going.workspace_id):
        try:
            start_step(_actor_after(run), going, latest.number + 1)
        except Unavailable:
            raise  # The sweep tries again.
        except (Refusal, ValidationError) as refusal:
            reason = f"{steps[latest.number]} could not start. {explain(refusal)}"
            _end(going, SYSTEM, Status.FAILED, reason)


def _actor_after(run: Run) -> Actor:
    """Its person, with the rights that they and the token that launched it have now."""
    if (actor := find_actor(run.person, run.workspace.slug)) is None:
        raise Forbidden(f"{run.person} is no longer an active member.")
    require_admitted(actor.user, actor.workspace)
    if run.api_token_id is None:
        return actor
    if (token := ApiToken.objects.usable().filter(pk=run.api_token_id).first()) is None:
        raise Forbidden("The API token that started the workflow has expired or been revoked.")
    return replace(actor, token_id=token.pk, scope=Scope(token.scope))


def _launch(
    actor: Actor,
    step: StepRun,
    count: int,
    project: Project,
    backlog_item: int | None,
    previous: Run | None,
) -> Run:
    if step.pin and step.profile is None:
        raise Conflict(f"Its profile “{step.pin}” has been deleted.")
    profile = _profile_of(actor, step, project)
    if follows := previous or step.run:
        # Any runner may claim this step, and it reads its own profile's overlay from the base.
        follows.conversation, follows.plan["limits"] = "", []
    return run_launch(
        actor,
        project=project.name,
        profile=profile.slug if profile else None,
        task=Task(prompt_for(step, count, previous)),
        source=Source.WORKFLOW,
        queue=True,
        follows=follows,
        backlog_item=backlog_item,
    ).run


def _profile_of(actor: Actor, step: Step | StepRun, project: Project) -> Profile | None:
    named = step.profile or project.profile
    return bind_profile(actor, named.slug if named else None)


def _copy_of(step: Step, started: WorkflowRun) -> StepRun:
    pin = step.profile.slug if step.profile else ""
    values = {name: getattr(step, name) for name in ("number", "name", "prompt", "profile")}
    return StepRun(workflow_run=started, pin=pin, **values)


def _end(going: WorkflowRun, by: str, status: Status, reason: str) -> None:
    ending = {"status": status, "status_reason": reason.strip()}
    if not under_way().filter(pk=going.pk).update(ended_at=timezone.now(), **ending):
        return
    audit.record_in(going.workspace, by, WorkflowAction.ENDED, going.name, ending, run_id=going.pk)
    if going.trigger and status in ENDED_BADLY:  # Nobody is watching it.
        title = f"{going.get_source_display()} “{going.trigger}”: {going} {ENDED_BADLY[status]}"
        notify(going.workspace_id, title, "Its page says why.", going.page)
