from collections.abc import Collection

from django.db import models
from django.utils.timezone import now

from agentsettings.workspaces.audit import Action
from governor.runs.cron import MAX_LENGTH, in_words, next_firing, validate_cron, validate_zone
from governor.runs.models import Source
from governor.runs.triggers.models import Occurrence, Trigger


class ScheduleAction(Action):
    CREATED = "schedule.created", "created schedule"
    UPDATED = "schedule.updated", "updated schedule"
    DELETED = "schedule.deleted", "deleted schedule"
    FIRED = "schedule.fired", "pressed Run now on schedule"


class Schedule(Trigger):
    cron = models.CharField(max_length=MAX_LENGTH, validators=[validate_cron])
    timezone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    next_firing_at = models.DateTimeField(
        null=True, blank=True, db_index=True, help_text="Null while it is paused."
    )

    source = Source.SCHEDULE
    actions = ScheduleAction

    @property
    def in_words(self) -> str:
        return in_words(self.cron)

    def update_derived(self, changed: Collection[str]) -> None:
        if self.paused:
            self.next_firing_at = None
        elif {"cron", "timezone", "paused"} & set(changed):
            self.next_firing_at = next_firing(self.cron, self.timezone, now())


class Firing(Occurrence):
    schedule = models.ForeignKey(Schedule, on_delete=models.CASCADE, related_name="firings")

    class Meta(Occurrence.Meta):
        indexes = [models.Index(fields=["schedule", "-at", "-id"], name="latest_firings")]
