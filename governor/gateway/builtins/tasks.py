"""Runs, which agents know as tasks."""

from typing import Any

from django.db import transaction

from agentsettings.errors import Forbidden
from agentsettings.text import SLUG_LENGTH
from agentsettings.workspaces.models import Project
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.ending import run_cancel
from governor.runs.escapes import escapes
from governor.runs.launching import MAX_PROMPT_LENGTH, run_launch
from governor.runs.models import Run, Source, Status
from governor.runs.overlays import access_now
from governor.runs.plans import Task
from governor.runs.selectors import descendant_ids, get_run, visible_runs
from profiles.models import Profile
from profiles.policy import Access, gains

TASK_ID = {"id": {"type": "integer", "description": "The task's id.", "minimum": 1}}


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
        "project": text("Defaults to this run's project.", SLUG_LENGTH),
        "profile": text("A profile with no more access than this run's own.", SLUG_LENGTH),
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
    ).run
    assert child.project is not None
    require_no_more_access(session, child.profile, child.project, access_now(child))
    return _summary(child)


@builtin("task.cancel", Tier.OPS, TASK_ID, required=["id"], destructive=True)
def cancel_task(session: Session, id: int) -> dict[str, Any]:
    """Cancel a task that this run started, directly or through other tasks."""
    if id not in descendant_ids(session.run):
        raise Forbidden(f"Task {id} was not started by this run.")
    return _summary(run_cancel(session.actor, id, through=session.run))


def require_no_more_access(
    session: Session, profile: Profile | None, project: Project, theirs: Access
) -> None:
    """For work that a run has just set up. Raising rolls that back."""
    mine = session.access
    beyond = gains(mine, theirs, session.tools)
    if theirs.ops_per_task > mine.ops_per_task or theirs.ops_per_hour > mine.ops_per_hour:
        beyond.append("a larger ops budget")
    beyond += escapes(session.run, profile, project)
    if beyond:
        raise Forbidden(f"The task would have more access than this run: {', '.join(beyond)}.")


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
