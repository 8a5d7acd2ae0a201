"""Starting a trigger's run, and saying so when that goes wrong."""

from django.core.exceptions import ValidationError

from agentsettings.common.errors import Forbidden, Refusal, explain
from agentsettings.workspaces.access import find_actor
from governor.inbox.notifications.delivery import notify
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import Run, Status
from governor.runs.planning.plans import Task
from governor.triggers.models import Trigger

ENDED_BADLY = {Status.FAILED: "failed", Status.BLOCKED: "was blocked"}


def launch(trigger: Trigger, prompt: str) -> Run:
    """Queues a run with the rights that the author has now."""
    author = find_actor(trigger.author, trigger.workspace.slug)
    if author is None:
        raise Forbidden(f"Its author, {trigger.author}, is no longer an active member.")
    run = run_launch(
        author,
        project=trigger.project.name,
        profile=trigger.profile.slug if trigger.profile else None,
        task=Task(prompt, trigger.agent),
        source=trigger.source,
        queue=True,
    ).run
    run.trigger = trigger.name
    run.save(update_fields=["trigger"])
    announce_ending(trigger, run)  # A pre-flight check may have blocked it already.
    return run


def announce_refusal(trigger: Trigger, refusal: Refusal | ValidationError) -> None:
    title = f"{trigger.source.label} “{trigger}” could not start a run"
    notify(trigger.workspace_id, title, explain(refusal), trigger.page)


def announce_ending(trigger: Trigger, run: Run) -> None:
    """Anyone may be reading a channel, so the reason stays on the run's page."""
    if ending := ENDED_BADLY.get(Status(run.status)):
        title = f"{trigger.source.label} “{trigger}”: {run} {ending}"
        page = trigger.workspace.url("run", run.pk)
        notify(trigger.workspace_id, title, "The run's page says why.", page)
