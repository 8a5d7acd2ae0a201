"""Runs, which agents know as tasks."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction

from agentsettings.errors import Forbidden
from agentsettings.text import SLUG_LENGTH
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.delegation.catalogue import takes_work_from
from governor.runs.ending import run_cancel
from governor.runs.launching import MAX_PROMPT_LENGTH, run_launch
from governor.runs.models import Purpose, Run, Source, Status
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
        purpose=Purpose(parent.purpose),
    ).run
    require_no_more_access(session, child.profile, access_now(child))
    return _summary(child)


@builtin("task.cancel", Tier.OPS, TASK_ID, required=["id"], destructive=True)
def cancel_task(session: Session, id: int) -> dict[str, Any]:
    """Cancel a task that this run started, directly or through other tasks."""
    if id not in descendant_ids(session.run):
        raise Forbidden(f"Task {id} was not started by this run.")
    return _summary(run_cancel(session.actor, id, through=session.run))


def require_no_more_access(session: Session, profile: Profile | None, theirs: Access) -> None:
    """For work that a run has just set up. Raising rolls that back."""
    by_policy = gains(session.access, theirs, session.tools)
    if beyond := [*_gains_by_name(session.run, profile), *by_policy]:
        raise Forbidden(f"The task would have more access than this run: {', '.join(beyond)}.")


def _gains_by_name(run: Run, theirs: Profile | None) -> Iterator[str]:
    """What comes of being another profile, even one with the very same settings."""
    mine = run.profile
    if mine and mine != theirs and (mine.monthly_token_cap or mine.monthly_cost_cap_usd):
        yield f"usage outside the monthly caps of “{mine}”"
    if theirs and theirs.can_delegate:
        for callee in run.workspace.profiles.filter(allow_as_subagent=True):
            if takes_work_from(callee, theirs) and not takes_work_from(callee, mine):
                yield f"delegating to {callee.slug}"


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
