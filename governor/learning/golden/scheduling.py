"""Audits on a cron schedule. They act for whoever last saved it."""

from collections.abc import Iterator
from functools import partial

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.timezone import now

from agentsettings.common.errors import Forbidden, Refusal, explain
from agentsettings.common.text import one_line
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, find_actor, lock_workspace, writing
from agentsettings.workspaces.services.holdings import Change, Holding
from governor.learning.golden.evaluations import audit_start
from governor.learning.models import AuditSchedule, GoldenAction
from governor.triggers.cron import claim_firing, fire_due, next_firing, skip_due
from profiles.models import Profile


def schedule_of(profile: Profile) -> AuditSchedule | None:
    return AuditSchedule.objects.filter(profile=profile).first()


def schedule_set(actor: Actor, profile: Profile, *, cron: str, timezone: str) -> None:
    """An empty line takes the schedule away."""
    with writing(actor, Right.MANAGE):
        AuditSchedule.objects.filter(profile=profile).delete()
        values = {"cron": one_line(cron), "timezone": timezone}
        if values["cron"]:
            new = AuditSchedule(profile=profile, author=actor.user, next_firing_at=now(), **values)
            validate(new)
            new.next_firing_at = next_firing(new.cron, new.timezone, now())
            new.save()
        audit.record(actor, GoldenAction.SCHEDULED, profile.slug, values, profile_id=profile.pk)


def schedules_held(change: Change) -> Iterator[Holding]:
    actor = change.actor
    theirs = AuditSchedule.objects.filter(profile__workspace=actor.workspace, author=change.person)
    for each in theirs:
        keep = partial(schedule_set, actor, each.profile, cron=each.cron, timezone=each.timezone)
        fate = f"The audit schedule of “{each.profile}” is deleted."
        yield Holding(fate, partial(_end, actor, each), Right.MANAGE, take_over=keep)


def fire_due_audits() -> None:
    fire_due(AuditSchedule, fire)


def skip_due_audits() -> None:
    skip_due(AuditSchedule)


@transaction.atomic
def fire(schedule: AuditSchedule) -> None:
    workspace = schedule.profile.workspace
    lock_workspace(workspace.pk)
    if not claim_firing(schedule):
        return
    row = AuditSchedule.objects.filter(pk=schedule.pk)
    row.update(refusal="")
    try:
        actor = find_actor(schedule.author, workspace.slug)
        if actor is None:
            raise Forbidden(f"{schedule.author} is no longer an active member.")
        audit_start(actor, schedule.profile)
    except (Refusal, ValidationError) as refusal:
        row.update(refusal=explain(refusal))


def _end(actor: Actor, schedule: AuditSchedule) -> None:
    """Needs no right: its author may be leaving as a member."""
    schedule.delete()
    profile = schedule.profile
    audit.record(actor, GoldenAction.SCHEDULED, profile.slug, {"cron": ""}, profile_id=profile.pk)
