"""What is waiting across the deployment, read from the database at each scrape."""

from collections.abc import Iterator

from django.db import DatabaseError
from django.db.models import Count
from django_tasks_db.models import DBTaskResult
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from governor.inbox.models import Decision
from governor.runs.models import UNFINISHED, Run, Runner


class Gauges(Collector):
    def collect(self) -> list[GaugeMetricFamily]:
        try:
            gauges = list(_read())
        except DatabaseError:
            gauges = []
        return [_gauge("database_up", "Whether the database answered.", bool(gauges)), *gauges]


def _read() -> Iterator[GaugeMetricFamily]:
    counts = dict(Run.objects.unfinished().order_by().values_list("status").annotate(Count("id")))
    runs = GaugeMetricFamily("agentsettings_runs", "Unfinished runs.", labels=["status"])
    for status in UNFINISHED:
        runs.add_metric([status.value], counts.get(status, 0))
    yield runs
    yield _gauge("decisions_pending", "Waiting for a person.", Decision.objects.pending().count())
    yield _gauge("runners_alive", "Heard from in the last minute.", Runner.objects.alive().count())
    yield _gauge("tasks_ready", "Background tasks now due.", DBTaskResult.objects.ready().count())


def _gauge(name: str, description: str, value: int) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"agentsettings_{name}", description, value)
