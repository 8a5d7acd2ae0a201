"""Cron lines in a time zone, and firing whatever is due."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.utils import timezone

from agentsettings.common.text import one_line

MAX_LENGTH = 200


logger = logging.getLogger(__name__)


@cache
def zones() -> list[str]:
    # "localtime" would mean something else on each node.
    return sorted(available_timezones() - {"localtime", "Factory"})


def validate_zone(zone: str) -> None:
    if zone not in zones():
        raise ValidationError(f"“{zone}” is not a time zone. Use a name such as Europe/Berlin.")


def validate_cron(line: str) -> None:
    if len(line.split()) != 5 or len(line) > MAX_LENGTH:
        raise ValidationError(
            "A cron line has five fields: minute, hour, day of month, month and day of week."
        )
    try:
        next_firing(line, "UTC", timezone.now())
    except CronSimError as error:
        raise ValidationError(f"{error} in “{line}”.") from None
    except StopIteration:
        raise ValidationError(f"“{line}” never fires.") from None


def next_firing(line: str, zone: str, after: datetime) -> datetime:
    moments = (moment.astimezone(UTC) for moment in CronSim(line, after.astimezone(ZoneInfo(zone))))
    # During an hour that the clocks repeat, the first match can lie in its earlier pass.
    return next(moment for moment in moments if moment > after)


def in_words(line: str) -> str:
    return CronSim(line, timezone.now()).explain()


class CronField(forms.CharField):
    default_validators = [validate_cron]

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault(
            "help_text", "Such as 0 9 * * MON-FRI: minute, hour, day of month, month, day of week."
        )
        super().__init__(widget=forms.TextInput({"class": "code", "spellcheck": "false"}), **kwargs)

    def to_python(self, value: Any) -> str:
        return one_line(super().to_python(value) or "")


class ZoneField(forms.ChoiceField):
    def __init__(self, **kwargs: Any) -> None:
        kwargs = {"label": "Time zone", "initial": "UTC"} | kwargs
        super().__init__(choices=lambda: [(zone, zone) for zone in zones()], **kwargs)


def fire_due(model: type[Model], fire: Callable[[Any], None]) -> None:
    for row in _due(model):
        try:
            fire(row)
        except Exception:  # It stays due, and must not hold up the others.
            logger.exception("Could not fire %s %s", model._meta.verbose_name, row.pk)


def skip_due(model: type[Model]) -> None:
    """After a restore: they may have fired since the backup."""
    for row in _due(model):
        claim_firing(row)


def claim_firing(row: Any) -> bool:
    """Whoever moves the next firing on owns this one. However many were missed, it fires once."""
    unclaimed = type(row).objects.filter(pk=row.pk, next_firing_at=row.next_firing_at)
    following = next_firing(row.cron, row.timezone, timezone.now())
    return bool(unclaimed.update(next_firing_at=following))


def _due(model: type[Model]) -> QuerySet[Any]:
    return model._default_manager.filter(next_firing_at__lte=timezone.now())
