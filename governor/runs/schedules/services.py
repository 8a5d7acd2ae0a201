"""Firing schedules. Saving them is in `triggers.services`."""

import logging

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.errors import Conflict, Refusal, explain
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from governor.runs.cron import next_firing
from governor.runs.models import UNFINISHED, Run, Source
from governor.runs.schedules.models import Firing, Schedule, ScheduleAction
from governor.runs.triggers.firing import announce_ending, announce_refusal, launch
from governor.runs.triggers.models import Result
from governor.runs.triggers.services import own_trigger

FIRINGS_KEPT = 100

logger = logging.getLogger(__name__)


class Overlap(Conflict):
    """The schedule's previous run has not ended."""


def schedule_run_now(actor: Actor, name: str) -> Run:
    """Works on a paused schedule too, and leaves the next firing where it is."""
    with writing(actor, Right.RUN):
        schedule = own_trigger(actor, Schedule, name)
        audit.record(actor, ScheduleAction.FIRED, schedule)
        return _start(schedule)


def fire_due_schedules() -> None:
    for schedule in Schedule.objects.filter(next_firing_at__lte=timezone.now()):
        try:
            _fire(schedule)
        except Exception:  # It stays due, and must not hold up the others.
            logger.exception("Could not fire schedule %s", schedule.pk)


def skip_due_schedules() -> None:
    """After a restore: they may have fired since the backup."""
    for schedule in Schedule.objects.filter(next_firing_at__lte=timezone.now()):
        schedule.next_firing_at = next_firing(schedule.cron, schedule.timezone, timezone.now())
        schedule.save(update_fields=["next_firing_at"])


def announce_if_scheduled(run: Run) -> None:
    if run.source == Source.SCHEDULE and (firing := Firing.objects.filter(run=run).first()):
        announce_ending(firing.schedule, run)


@transaction.atomic
def _fire(schedule: Schedule) -> None:
    """Whoever moves the next firing on owns this one. However many were missed, it fires once."""
    lock_workspace(schedule.workspace_id)
    following = next_firing(schedule.cron, schedule.timezone, timezone.now())
    unclaimed = Schedule.objects.filter(pk=schedule.pk, next_firing_at=schedule.next_firing_at)
    if not unclaimed.update(next_firing_at=following):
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
