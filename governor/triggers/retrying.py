"""Taking up a workflow run again, from the step at which it stopped."""

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from governor.runs.models import Run, Source, Status
from governor.triggers.backlog import require_dispatchable
from governor.triggers.models import WorkflowAction, WorkflowRun
from governor.triggers.workflows.running import get_workflow_run, start_step, under_way


def workflow_retry(actor: Actor, run_id: int) -> WorkflowRun:
    """The step gets a new run on the same branch. Its earlier one stays in the thread."""
    with writing(actor, Right.RUN, changes_access=False):
        going = get_workflow_run(actor, run_id)
        if going.person != actor.user:
            raise Forbidden(f"Its steps act for {going.person}, so only they may retry it.")
        if (step := going.stopped_at) is None:
            raise Conflict("There is nothing to retry: it is under way, or has succeeded.")
        _require_no_overlap(going)
        going.status, going.status_reason, going.ended_at = Status.RUNNING, "", None
        going.save(update_fields=["status", "status_reason", "ended_at"])
        audit.record(
            actor, WorkflowAction.RETRIED, going.name, {"step": step.number}, run_id=run_id
        )
        start_step(actor, going, step.number)
    return get_workflow_run(actor, run_id)


def _require_no_overlap(going: WorkflowRun) -> None:
    """Its branch, its backlog item and its schedule each have one piece of work at a time."""
    if follow_up := Run.objects.unfinished().filter(first_in_thread=going.pk).first():
        raise Conflict(f"Run {follow_up.pk} works on the same branch, and has not ended.")
    if item := going.first_run.backlog_item:
        require_dispatchable(item)
    alike = under_way().filter(
        workspace=going.workspace, source=going.source, trigger=going.trigger
    )
    if going.source == Source.SCHEDULE and (other := alike.first()):
        raise Conflict(f"Workflow run {other.pk}, from the same schedule, has not ended.")
