"""Firing schedules. Saving them is in `triggers.services`."""

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.common.errors import Conflict, Refusal, explain
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from governor.runs.models import UNFINISHED, Run, Source
from governor.triggers.cron import claim_firing, fire_due, skip_due
from governor.triggers.firing import announce_ending, announce_refusal, launch
from governor.triggers.models import Firing, Result, Schedule, ScheduleAction
from governor.triggers.services import own_trigger

FIRINGS_KEPT = 100


class Overlap(Conflict):
    """The schedule's previous run has not ended."""


def schedule_run_now(actor: Actor, name: str) -> Run:
    """Works on a paused schedule too, and leaves the next firing where it is."""
    with writing(actor, Right.RUN):
        schedule = own_trigger(actor, Schedule, name)
        audit.record(actor, ScheduleAction.FIRED, schedule)
        run = _start(schedule)
        Run.objects.filter(pk=run.pk).update(api_token_id=actor.token_id)
        return run


def fire_due_schedules() -> None:
    fire_due(Schedule, _fire)


def skip_due_schedules() -> None:
    skip_due(Schedule)


def announce_if_scheduled(run: Run) -> None:
    if run.source == Source.SCHEDULE and (firing := Firing.objects.filter(run=run).first()):
        announce_ending(firing.schedule, run)


@transaction.atomic
def _fire(schedule: Schedule) -> None:
    lock_workspace(schedule.workspace_id)
    if not claim_firing(schedule):
        return
    schedule.refresh_from_db()
    try:
        _start(schedule)
    except Overlap as overlap:
        schedule.firings.create(result=Result.SKIPPED, reason=str(overlap))
    except (Refusal, ValidationError) as refusal:
        schedule.firings.create(result=Result.REFUSED, reason=explain(refusal))
        announce_refusal(schedule, refusal)
    old = list(schedule.firings.values_list("pk", flat=True)[FIRINGS_KEPT:])
    schedule.firings.filter(pk__in=old).exclude(run__status__in=UNFINISHED).delete()


def _start(schedule: Schedule) -> Run:
    if previous := schedule.firings.filter(run__status__in=UNFINISHED).first():
        raise Overlap(f"Run {previous.run_id}, which this schedule started, has not ended.")
    run = launch(schedule, schedule.prompt)
    schedule.firings.create(result=Result.STARTED, run=run)
    return run
