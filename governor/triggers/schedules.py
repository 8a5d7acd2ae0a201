"""Firing schedules, and saving the kind that starts evaluations. `services` saves the other."""

import logging
from collections.abc import Iterator
from functools import partial

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.timezone import now

from agentsettings.common.errors import Conflict, Refusal, explain
from agentsettings.common.text import one_line
from agentsettings.common.validation import require_storable_fields
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, lock_workspace, writing
from agentsettings.workspaces.pacing import giving_way
from agentsettings.workspaces.services.pausing import pause_reason_of
from governor.learning.golden.evaluations import evaluation_start
from governor.learning.models import GoldenAction
from governor.runs.models import UNFINISHED, Run, Source, Status
from governor.triggers.cron import next_firing
from governor.triggers.models import Firing, Result, Schedule, ScheduleAction
from governor.triggers.services import (
    announce_ending,
    announce_refusal,
    author_of,
    launch,
    own_trigger,
)
from profiles.models import Profile

FIRINGS_KEPT = 100
UNDER_WAY = Q(run__status__in=UNFINISHED) | Q(run__led_workflow__status=Status.RUNNING)

logger = logging.getLogger(__name__)


class Overlap(Conflict):
    """The schedule's previous run has not ended."""


def fire_due_schedules() -> None:
    """Those of a paused workspace stay due, so each fires once when the pause is lifted."""
    for schedule in giving_way(_due().filter(workspace__paused_at=None)):
        try:
            fire(schedule)
        except Exception:  # It stays due, and must not hold up the others.
            logger.exception("Could not fire schedule %s", schedule.pk)


@transaction.atomic
def fire(schedule: Schedule) -> None:
    lock_workspace(schedule.workspace_id)
    if pause_reason_of(schedule.workspace_id) or not _claim(schedule):
        return
    schedule.refresh_from_db()
    if schedule.evaluates:
        _fire_evaluation(schedule, schedule.evaluates)
    else:
        _fire_run(schedule)


def skip_due_schedules() -> None:
    """After a restore: they may have fired since the backup."""
    for schedule in _due():
        _claim(schedule)


def schedule_run_now(actor: Actor, name: str) -> Run:
    """Works on a paused schedule too, and leaves the next firing where it is."""
    with writing(actor, Right.RUN, changes_access=False):
        schedule = own_trigger(actor, Schedule, name)
        audit.record(actor, ScheduleAction.FIRED, schedule)
        run = _start_run(schedule)
        Run.objects.filter(pk=run.pk).update(api_token_id=actor.token_id)
        return run


def announce_if_scheduled(run: Run) -> None:
    if run.source == Source.SCHEDULE and (firing := Firing.objects.filter(run=run).first()):
        announce_ending(firing.schedule, run)


def evaluation_schedule_of(profile: Profile) -> Schedule | None:
    schedules: QuerySet[Schedule] = Schedule.objects.filter(evaluates=profile)
    return schedules.first()


def evaluation_schedule_set(actor: Actor, profile: Profile, *, cron: str, timezone: str) -> None:
    """Its evaluations start in the actor's name. An empty cron line deletes the schedule."""
    with writing(actor, Right.MANAGE):
        Schedule.objects.filter(evaluates=profile).delete()
        values = {"cron": one_line(cron), "timezone": timezone}
        if values["cron"]:
            new = Schedule(
                workspace=actor.workspace, author=actor.user, evaluates=profile, **values
            )
            require_storable_fields(new)
            new.clean_fields(exclude={"name", "project", "prompt"})
            new.update_derived(values)
            new.save()
        audit.record(actor, GoldenAction.SCHEDULED, profile.slug, values, profile_id=profile.pk)


def evaluation_schedules_held(change: Change) -> Iterator[Holding]:
    actor = change.actor
    theirs = Schedule.objects.filter(workspace=actor.workspace, author=change.person)
    for each in theirs.exclude(evaluates=None).order_by("id"):
        profile, timing = each.evaluates, {"cron": each.cron, "timezone": each.timezone}
        yield Holding(
            f"The audit schedule of “{profile}” is deleted.",
            partial(_end_evaluation_schedule, actor, profile),
            Right.MANAGE,
            take_over=partial(evaluation_schedule_set, actor, profile, **timing),
        )


def _due() -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_firing_at__lte=now())


def _claim(schedule: Schedule) -> bool:
    """Moves the next firing into the future, however many were missed. Only one node succeeds."""
    unclaimed = Schedule.objects.filter(pk=schedule.pk, next_firing_at=schedule.next_firing_at)
    following = next_firing(schedule.cron, schedule.timezone, now())
    return bool(unclaimed.update(next_firing_at=following))


def _fire_run(schedule: Schedule) -> None:
    try:
        _start_run(schedule)
    except Overlap as overlap:
        schedule.firings.create(result=Result.SKIPPED, reason=str(overlap))
    except (Refusal, ValidationError) as refusal:
        schedule.firings.create(result=Result.REFUSED, reason=explain(refusal))
        announce_refusal(schedule, refusal)
    old = list(schedule.firings.values_list("pk", flat=True)[FIRINGS_KEPT:])
    schedule.firings.filter(pk__in=old).exclude(pk__in=schedule.firings.filter(UNDER_WAY)).delete()


def _start_run(schedule: Schedule) -> Run:
    if previous := schedule.firings.filter(UNDER_WAY).first():
        kind = "Workflow run" if previous.run and previous.run.workflow_run_id else "Run"
        raise Overlap(f"{kind} {previous.run_id}, which this schedule started, has not ended.")
    run = launch(schedule, schedule.prompt)
    schedule.firings.create(result=Result.STARTED, run=run)
    return run


def _fire_evaluation(schedule: Schedule, profile: Profile) -> None:
    """The profile's evaluations are this schedule's history, so only a refusal is kept here."""
    schedule.refusal = ""
    try:
        evaluation_start(author_of(schedule), profile)
    except (Refusal, ValidationError) as refusal:
        schedule.refusal = explain(refusal)
    schedule.save(update_fields=["refusal"])


def _end_evaluation_schedule(actor: Actor, profile: Profile) -> None:
    """Checks no right, because the actor may be its author, who is now only a member."""
    Schedule.objects.filter(evaluates=profile).delete()
    audit.record(actor, GoldenAction.SCHEDULED, profile.slug, {"cron": ""}, profile_id=profile.pk)
