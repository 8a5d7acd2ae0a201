"""Carrying on a run's conversation, as a new run in the same thread."""

from datetime import timedelta

from django.utils import timezone

from agentsettings.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, writing
from governor.runner.outcomes import Failure
from governor.runs.ending import end
from governor.runs.launching import Launch, run_launch
from governor.runs.models import Run, Source, Status
from governor.runs.plans import Task
from governor.runs.selectors import get_run
from profiles.errors import ProfileUnavailable

# Several missed heartbeats.
SURELY_SILENT = timedelta(seconds=20)


def run_resume(actor: Actor, run_id: int, prompt: str | None) -> Launch:
    """For a local run that has ended, or whose launcher died. With no prompt it is interactive."""
    with writing(actor, Right.RUN):
        run = get_run(actor, run_id)
        if run.source != Source.LOCAL or run.person != actor.user:
            raise Forbidden("Only a run that you started with `agentsettings run` can be resumed.")
        if run.status == Status.RUNNING:
            if timezone.now() - run.last_seen_at < SURELY_SILENT:
                raise Conflict(f"Run {run.pk} is still going. If it has died, wait a few seconds.")
            end(run, actor.user.email, Status.CANCELLED, "Resumed.", failure=Failure.ABANDONED)
        return run_follow(actor, run, prompt, source=Source.LOCAL)


def run_follow(
    actor: Actor, run: Run, prompt: str | None, *, source: Source, queue: bool = False
) -> Launch:
    """The same project, profile and choices, under the profile as it is now."""
    if run.lost_its_profile:
        raise ProfileUnavailable
    if run.project is None:
        raise Conflict(f"The project of run {run.pk} has been deleted.")
    chosen = {
        name: run.plan[name]
        for name in ("model", "effort", "max_turns", "worker_groups")
        if run.plan["origins"][name] == "task"
    }
    return run_launch(
        actor,
        project=run.project.name,
        profile=run.profile.slug if run.profile else None,
        task=Task(prompt or "", run.plan["agent"], interactive=prompt is None, **chosen),
        source=source,
        queue=queue,
        follows=run,
    )
