"""Ending the runs whose workspace, profile, token or person has lost the right to go on."""

from collections.abc import Iterator
from functools import partial

from django.db import transaction
from django.db.models import Q
from django.template.defaultfilters import pluralize

from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, lock_workspace
from agentsettings.workspaces.models import ApiToken
from agentsettings.workspaces.services.pausing import Paused
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import cancel_all, cancel_with_descendants, end
from governor.runs.models import Purpose, Run, Source, Status
from governor.runs.planning.delegates import why_no_hand_off
from governor.runs.usage.caps import stop_for
from profiles.access.runnable import Stage, obstacle_to

# No runner executes these, so whoever was signed in as their person has seen their tokens.
LOCAL = Q(status=Status.RUNNING, claims=None)
EVALUATION = Q(purpose=Purpose.EVALUATION)
PERSONAL_PROFILE_DELETED = "The personal profile that this run was started with has been deleted."


def why_revoked(run: Run, stage: Stage) -> str | None:
    if run.profile is None and not run.lost_its_profile:
        return None  # It runs under the floor.
    if run.profile and run.lost_its_personal_profile:
        return PERSONAL_PROFILE_DELETED
    obstacle: str | None = obstacle_to(run.profile, run.person, stage)
    if stage is Stage.START and run.source == Source.HANDOFF and run.parent and run.profile:
        obstacle = obstacle or why_no_hand_off(run.parent, run.profile)  # It may have waited days.
    named = f"“{run.profile}”" if run.profile else "its profile"
    return f"{run.person} may no longer run {named}, because {obstacle}." if obstacle else None


def stop_if_revoked(run: Run) -> None:
    """The gateway refuses its calls, but a headless agent would go on with its own tools."""
    if run.status != Status.RUNNING or run.interactive:
        return
    pause = run.workspace.pause_reason
    if reason := str(Paused(pause)) if pause else why_revoked(run, Stage.UNDER_WAY):
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            end(run, SYSTEM, Status.CANCELLED, reason[:500])


def stop_if_capped(run: Run, *, is_idle: bool) -> str:
    """Returns the caps' refusal, if any. A CLI that has exited spends no more, and may finish."""
    if run.status != Status.RUNNING or not (stop := stop_for(run)):
        return ""
    if not (run.interactive or is_idle):
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            end(run, SYSTEM, Status.CANCELLED, str(stop)[:500])
    return str(stop)


def cancel_headless_runs(actor: Actor, reason: str) -> None:
    """A run whose token went to an API client keeps it, unless that client sends a heartbeat."""
    going = actor.workspace.runs.filter(status=Status.RUNNING, interactive=False)
    cancel_all(going.exclude(source=Source.API, claims=None), actor.user.email, reason)


def cancel_runs_of_token(actor: Actor, token: ApiToken) -> None:
    launched = Run.objects.unfinished().filter(api_token=token)
    cancel_all(launched, actor.user.email, "The API token that launched it was revoked.")


def runs_held(change: Change) -> Iterator[Holding]:
    actor = change.actor
    left = Run.objects.unfinished().filter(workspace=actor.workspace, person=change.person)
    for kind, which, needs in [
        ("proposal audit", Q(owners_only=True), Right.OWN),
        ("golden-set", EVALUATION, Right.MANAGE),
        ("local or connected", LOCAL, Right.RUN),
        ("unfinished", Q(), Right.RUN),
    ]:
        if ids := list(left.filter(which).values_list("pk", flat=True)):
            left = left.exclude(pk__in=ids)
            runs = Run.objects.filter(pk__in=ids)
            yield Holding(
                f"{len(ids):,} {kind} {pluralize(len(ids), 'run is,runs are')} cancelled.",
                partial(
                    cancel_with_descendants if needs > Right.RUN else cancel_all,
                    runs,
                    actor.user.email,
                    change.reason,
                ),
                needs,
                is_personal=which is LOCAL,
            )
