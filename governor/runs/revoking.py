"""Runs whose profile has been disabled, deleted or closed to their person since the launch."""

from django.db import transaction

from agentsettings.workspaces.access import lock_workspace
from governor.runs.audit import SYSTEM
from governor.runs.ending import end
from governor.runs.models import Run, Status
from profiles.runnable import Stage, obstacle_to


def why_revoked(run: Run, stage: Stage) -> str | None:
    if run.profile is None and not run.lost_its_profile:
        return None  # It runs under the floor.
    obstacle = obstacle_to(run.profile, run.person, stage)
    named = f"“{run.profile}”" if run.profile else "its profile"
    return f"{run.person} may no longer run {named}, because {obstacle}." if obstacle else None


def stop_if_revoked(run: Run) -> None:
    """The gateway refuses its calls, but with nobody watching it would go on with its own tools."""
    if run.status != Status.RUNNING or run.interactive:
        return
    if reason := why_revoked(run, Stage.UNDER_WAY):
        with transaction.atomic():
            lock_workspace(run.workspace_id)
            end(run, SYSTEM, Status.CANCELLED, reason[:500])
