"""Firing whatever repeats: any model with `cron`, `timezone` and `next_firing_at`."""

import logging
from collections.abc import Callable
from typing import Any

from django.db.models import Model, QuerySet
from django.utils import timezone

from governor.runs.cron import next_firing

logger = logging.getLogger(__name__)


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
