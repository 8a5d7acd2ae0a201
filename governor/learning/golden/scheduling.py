"""Audits on a cron schedule. They act for whoever last saved it."""

import logging

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.timezone import now

from agentsettings.errors import Forbidden, Refusal, explain
from agentsettings.text import one_line
from agentsettings.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, find_actor, lock_workspace, writing
from governor.learning.golden.audits import audit_start
from governor.learning.golden.models import AuditSchedule, GoldenAction
from governor.runs.cron import next_firing
from profiles.models import Profile

logger = logging.getLogger(__name__)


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


def fire_due_audits() -> None:
    for schedule in AuditSchedule.objects.filter(next_firing_at__lte=now()):
        try:
            fire(schedule)
        except Exception:  # It stays due, and must not hold up the others.
            logger.exception("Could not fire audit schedule %s", schedule.pk)


def skip_due_audits() -> None:
    """After a restore: they may have fired since the backup."""
    for schedule in AuditSchedule.objects.filter(next_firing_at__lte=now()):
        schedule.next_firing_at = next_firing(schedule.cron, schedule.timezone, now())
        schedule.save(update_fields=["next_firing_at"])


@transaction.atomic
def fire(schedule: AuditSchedule) -> None:
    """Whoever moves the next firing on owns this one."""
    workspace = schedule.profile.workspace
    lock_workspace(workspace.pk)
    row = AuditSchedule.objects.filter(pk=schedule.pk)
    unclaimed = row.filter(next_firing_at=schedule.next_firing_at)
    following = next_firing(schedule.cron, schedule.timezone, now())
    if not unclaimed.update(next_firing_at=following, refusal=""):
        return
    try:
        actor = find_actor(schedule.author, workspace.slug)
        if actor is None:
            raise Forbidden(f"{schedule.author} is no longer an active member.")
        audit_start(actor, schedule.profile)
    except (Refusal, ValidationError) as refusal:
        row.update(refusal=explain(refusal))
