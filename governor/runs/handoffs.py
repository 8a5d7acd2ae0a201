"""Handing off: a run passes its thread to another profile, which carries on once it has succeeded.

Like delegation, it crosses profiles, so the target must allow it.
"""

from collections.abc import Iterator
from copy import copy
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from agentsettings.workspaces.pacing import giving_way
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import Purpose, Run, Source, Status
from governor.runs.planning.delegates import MAX_SUBAGENTS, why_no_hand_off
from governor.runs.planning.plans import Task
from profiles.access.runnable import Stage, obstacle_to
from profiles.models import Profile
from profiles.policy.access import GATED_NATIVE_TOOLS

LONGEST_WAIT = timedelta(days=7)
KEEPS_ITS_THREAD = {
    Source.DELEGATION: "A delegated task returns its result with task.return instead.",
    Source.SESSION: "A session's work is on its machine.",
    Source.CLIENT: "A connected client's run never succeeds, so the next would never start.",
    Source.WORKFLOW: "A workflow decides which step comes next.",
}


def targets_of(run: Run) -> list[Profile]:
    if _why_not_from(run):
        return []
    candidates = run.workspace.profiles.filter(allow_as_handoff_target=True)
    return [each for each in candidates if _why_not_to(run, each) is None][:MAX_SUBAGENTS]


def hand_off(actor: Actor, run: Run, slug: str, message: str) -> Run:
    """Queues the next run now, so that a refusal reaches the agent. The queue holds it back."""
    with writing(actor, Right.RUN, changes_access=False):
        if not Run.objects.filter(pk=run.pk, status=Status.RUNNING).exists():
            raise Conflict("The run has ended.")
        if problem := _why_not_from(run):
            raise Forbidden(f"This run cannot hand off. {problem}")
        target = run.workspace.profiles.filter(slug=slug.lower()).first()
        if problem := _why_not_to(run, target) if target else "there is no such profile":
            raise Forbidden(f"This run cannot hand off to “{slug}”: {problem}.")
        earlier = copy(run)
        earlier.conversation = ""  # It had another persona, and perhaps another CLI.
        successor = run_launch(
            actor,
            project=str(run.project),
            profile=slug,
            task=Task(message, worker_groups=run.plan["worker_groups"]),
            source=Source.HANDOFF,
            queue=True,
            parent=run,
            follows=earlier,
        )
    return successor.run


def call_off_unless_succeeded(run: Run) -> None:
    if run.status != Status.SUCCEEDED:
        for waiting in run.children.filter(source=Source.HANDOFF, status=Status.QUEUED):
            end(waiting, SYSTEM, Status.CANCELLED, f"Run {run.pk} handed off, but did not succeed.")


def call_off_stale() -> None:
    """Otherwise a runner that is added months later would start work that nobody remembers."""
    stale = Run.objects.filter(
        status=Status.QUEUED,
        source=Source.HANDOFF,
        parent__ended_at__lt=timezone.now() - LONGEST_WAIT,
    )
    for run in giving_way(stale):
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            if stale.filter(pk=run.pk).exists():  # A runner may have just taken it.
                end(
                    run, SYSTEM, Status.CANCELLED, f"No runner took it in {LONGEST_WAIT.days} days."
                )


def _why_not_from(run: Run) -> str | None:
    if run.purpose != Purpose.WORK:
        return "It is being measured or is judging."
    if reason := KEEPS_ITS_THREAD.get(Source(run.source)):
        return reason
    if GATED_NATIVE_TOOLS.intersection(run.plan["native_tools"]) and not run.claims.exists():
        return "Its edits are on its person's machine, where no runner can carry on with them."
    if waiting := run.children.filter(source=Source.HANDOFF, status=Status.QUEUED).first():
        return f"It has already done so, to run {waiting.pk}."
    # The lowest limit on the way holds, so a later profile cannot lengthen the chain.
    earlier = list(_earlier_givers(run))
    most = min(each.profile.max_handoff_depth for each in (run, *earlier) if each.profile)
    return f"Its chain has had {most} of {most} hand-offs." if len(earlier) >= most else None


def _why_not_to(run: Run, target: Profile) -> str | None:
    return why_no_hand_off(run, target) or obstacle_to(target, run.person, Stage.START)


def _earlier_givers(run: Run) -> Iterator[Run]:
    """Through every parent. Otherwise a run could use task.create to start again from zero."""
    while run.parent:
        if run.source == Source.HANDOFF:
            yield run.parent
        run = run.parent
