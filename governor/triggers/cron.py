"""Cron lines in a time zone."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.core.exceptions import ValidationError
from django.utils import timezone

MAX_LENGTH = 200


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
