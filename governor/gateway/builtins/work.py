"""The tools that find and start other work: tasks, projects, schedules and the backlog."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.common.text import SLUG_LENGTH
from agentsettings.workspaces.access import Right
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.lifecycle.launching import MAX_PROMPT_LENGTH, run_launch
from governor.runs.models import Purpose, Readiness, Run, Source, Status
from governor.runs.planning.access import access_now
from governor.runs.planning.delegates import takes_work_from
from governor.runs.planning.plans import Task
from governor.runs.selectors import descendant_ids, get_run, visible_runs
from governor.triggers.backlog import MAX_BODY_LENGTH, item_create, item_update
from governor.triggers.cron import MAX_LENGTH
from governor.triggers.models import MAX_SAVED_PROMPT, Schedule
from governor.triggers.services import trigger_create
from profiles.access.overlays import layers_for, narrowed
from profiles.access.resolution import resolve_access
from profiles.models import Profile
from profiles.policy import Access, gains

TASK_ID = {"id": {"type": "integer", "description": "The task's id.", "minimum": 1}}
NAME = text("Lower-case letters, digits, hyphens and underscores.", SLUG_LENGTH)
PROJECT = text("Defaults to this run's project.", SLUG_LENGTH)
PROFILE = text("A profile with no more access than this run's own.", SLUG_LENGTH)


@builtin(
    "task.list",
    Tier.READ,
    {
        "status": {"type": "string", "enum": Status.values},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "default": 20},
    },
)
def list_tasks(session: Session, status: str | None = None, limit: int = 20) -> dict[str, Any]:
    """List recent tasks, newest first."""
    runs = visible_runs(session.actor).defer("plan", "report")
    if status:
        runs = runs.filter(status=status)
    return {"tasks": [_summary(run) for run in runs[: int(limit)]]}


@builtin("task.get", Tier.READ, TASK_ID, required=["id"])
def get_task(session: Session, id: int) -> dict[str, Any]:
    """Read one task: its status, its whole prompt and its latest report."""
    run = get_run(session.actor, id)
    # The rest of a report is a draft skill, which no run reads before a person approves it.
    report = {"summary": run.report["summary"]} if run.report else {}
    return _summary(run) | {"prompt": run.prompt, "report": report}


@builtin(
    "task.create",
    Tier.OPS,
    {
        "prompt": text("What the new task should do.", MAX_PROMPT_LENGTH),
        "project": PROJECT,
        "profile": PROFILE,
    },
    required=["prompt"],
)
@transaction.atomic
def create_task(
    session: Session, prompt: str, project: str | None = None, profile: str | None = None
) -> dict[str, Any]:
    """Queue a new task. It runs under this run's profile unless another is named."""
    parent = session.run
    child = run_launch(
        session.actor,
        project=project or str(parent.project),
        profile=profile or (parent.profile.slug if parent.profile else None),
        task=Task(prompt, worker_groups=parent.plan["worker_groups"]),
        source=Source.TOOL,
        queue=True,
        parent=parent,
        purpose=Purpose(parent.purpose),
    ).run
    _require_no_more_access(session, child.profile, access_now(child))
    return _summary(child)


@builtin("task.cancel", Tier.OPS, TASK_ID, required=["id"], destructive=True)
def cancel_task(session: Session, id: int) -> dict[str, Any]:
    """Cancel a task that this run started, directly or through other tasks."""
    if id not in descendant_ids(session.run):
        raise Forbidden(f"Task {id} was not started by this run.")
    return _summary(run_cancel(session.actor, id, through=session.run))


@builtin("project.list", Tier.READ)
def list_projects(session: Session) -> dict[str, Any]:
    """List the workspace's projects."""
    return {"projects": list(session.run.workspace.projects.values("name", "description"))}


@builtin(
    "project.create",
    Tier.SCAFFOLD,
    {"name": NAME, "description": text("Its purpose, in one line.", 200)},
    required=["name"],
)
def create_project(session: Session, name: str, description: str = "") -> dict[str, Any]:
    """Create a project in the workspace."""
    project = project_create(session.actor, name=name, description=description, right=Right.RUN)
    return {"name": project.name, "description": project.description}


@builtin(
    "schedule.create",
    Tier.SCAFFOLD,
    {
        "name": NAME,
        "prompt": text("What each task should do.", MAX_SAVED_PROMPT),
        "cron": text("Five fields, such as `0 9 * * MON-FRI`.", MAX_LENGTH),
        "timezone": text("A name such as Europe/Berlin. Defaults to UTC.", 64),
        "project": PROJECT,
        "profile": PROFILE,
    },
    required=["name", "prompt", "cron"],
)
@transaction.atomic
def create_schedule(
    session: Session, project: str | None = None, profile: str | None = None, **values: str
) -> dict[str, Any]:
    """Queue a task at set times. It runs under this run's profile unless another is named."""
    run = session.run
    pin = profile or (run.profile.slug if run.profile else None)
    if pin is None:  # It would use the workspace's default, which may later have more access.
        raise ValidationError({"profile": "This run has no profile, so name one."})
    task: dict[str, Any] = {"project": project or str(run.project), "profile": pin, **values}
    schedule = trigger_create(session.actor, Schedule, **task)
    access = resolve_access(run.workspace, schedule.profile, schedule.project)
    layers = layers_for(schedule.profile, schedule.project, schedule.author)
    _require_no_more_access(session, schedule.profile, narrowed(access, layers))
    return {
        "name": schedule.name,
        "project": str(schedule.project),
        "profile": pin,
        "fires": f"{schedule.in_words} ({schedule.timezone})",
    }


@builtin(
    "backlog.create",
    Tier.SCAFFOLD,
    {
        "title": text("What to do, in one line.", 200),
        "body": text("What whoever takes it on needs to know.", MAX_BODY_LENGTH),
        "project": PROJECT,
        "readiness": {"type": "string", "enum": Readiness.values, "default": "ready"},
    },
    required=["title"],
)
def create_item(session: Session, project: str | None = None, **values: str) -> dict[str, Any]:
    """Add an item to a project's backlog. Nothing runs until a person dispatches it."""
    item = item_create(session.actor, project=project or str(session.run.project), **values)
    return {"id": item.pk, "project": item.project.name, "readiness": item.readiness}


@builtin("backlog.complete", Tier.SCAFFOLD)
def complete_item(session: Session) -> dict[str, Any]:
    """Mark the backlog item that this run was started for as done."""
    if session.run.backlog_item_id is None:
        raise Conflict("This run was not started for a backlog item.")
    item = item_update(session.actor, session.run.backlog_item_id, done=True)
    return {"id": item.pk, "done": item.done}


def _require_no_more_access(session: Session, profile: Profile | None, theirs: Access) -> None:
    """Call it in the transaction that created the task or schedule, so that raising undoes it."""
    by_policy = gains(session.access, theirs, session.inventory)
    if beyond := [*_gains_by_name(session.run, profile), *by_policy]:
        raise Forbidden(f"The task would have more access than this run: {', '.join(beyond)}.")


def _gains_by_name(run: Run, theirs: Profile | None) -> Iterator[str]:
    """What the task would gain just by having another profile, even one with the same settings."""
    mine = run.profile
    if mine and mine != theirs and (mine.monthly_token_cap or mine.monthly_cost_cap_usd):
        yield f"usage outside the monthly caps of “{mine}”"
    if theirs and theirs.can_delegate:
        for callee in run.workspace.profiles.filter(allow_as_subagent=True):
            if takes_work_from(callee, theirs) and not takes_work_from(callee, mine):
                yield f"delegating to {callee.slug}"
    if theirs and theirs.can_hand_off:
        for target in run.workspace.profiles.filter(allow_as_handoff_target=True):
            if takes_work_from(target, theirs) and not takes_work_from(target, mine):
                yield f"handing off to {target.slug}"


def _summary(run: Run) -> dict[str, Any]:
    return {
        "id": run.pk,
        "status": run.status,
        "project": run.project and run.project.name,
        "profile": run.profile and run.profile.slug,
        "parent_id": run.parent_id,
        "prompt": run.prompt[:200],
        "created_at": run.created_at.isoformat(timespec="seconds"),
    }
