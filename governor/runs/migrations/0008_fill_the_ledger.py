"""Puts each run's usage in the ledger, on the day that it ended or was last heard from."""

from collections.abc import Iterator
from datetime import UTC
from itertools import islice
from typing import Any

from django.db import migrations
from django.db.models import DateField, F, Q, Sum
from django.db.models.functions import TruncMonth

FIGURES = [
    "runs", "unpriced_runs", "unreported_runs", "input_tokens", "output_tokens", "unpriced_tokens",
    "reported_micros", "estimated_micros",
]  # fmt: skip
# Nobody was in a team yet, so that total has no key either.
TOTALS: dict[str, dict[str, F]] = {
    "workspace": {},
    "team": {},
    "person": {"key": F("person_id")},
    "project": {"key": F("project_id"), "name": F("project_name")},
    "profile": {"key": F("profile_id"), "name": F("profile_name")},
    "model": {"name": F("model")},
}
HAS_USAGE = ~Q(input_tokens=None, output_tokens=None, cost_usd=None)
AT_ONCE = 2_000


def fill(apps: Any, schema_editor: Any) -> None:
    runs, spend, total = (apps.get_model("runs", name) for name in ("Run", "Spend", "SpendTotal"))
    runs.objects.filter(HAS_USAGE, status="cancelled").update(billed_at=F("ended_at"))
    _create(spend, _entries(runs))
    _create(total, _totals(spend))


def _entries(model: Any) -> Iterator[dict[str, Any]]:
    counted = HAS_USAGE | Q(status__in=["succeeded", "failed", "cancelled"])
    columns = [
        "pk", "workspace", "person", "project", "project__name", "purpose", "parent", "ended_at",
        "last_seen_at", "input_tokens", "output_tokens", "cost_usd", "cost_basis", "plan__model",
        "profile", "profile__slug", "plan__profile",
        "parent__profile", "parent__profile__slug", "parent__plan__profile",
    ]  # fmt: skip
    for run in model.objects.filter(counted).order_by("pk").values(*columns).iterator(AT_ONCE):
        payer = "parent__" if run["purpose"] == "judge" and run["parent"] else ""
        read, written, cost = run["input_tokens"] or 0, run["output_tokens"] or 0, run["cost_usd"]
        basis = "reported" if run["cost_basis"] == "reported" else "estimated"
        yield {
            "run_id": run["pk"],
            "workspace_id": run["workspace"],
            "person_id": run["person"],
            "day": (run["ended_at"] or run["last_seen_at"]).astimezone(UTC).date(),
            "model": str(run["plan__model"] or "")[:200],
            "project_id": run["project"] or 0,
            "project_name": run["project__name"] or "",
            "profile_id": run[f"{payer}profile"] or 0,
            "profile_name": run[f"{payer}profile__slug"] or run[f"{payer}plan__profile"] or "",
            "runs": 1,
            "unpriced_runs": int(cost is None),
            "unreported_runs": int(cost is None and not read + written),
            "input_tokens": read,
            "output_tokens": written,
            "unpriced_tokens": read + written if cost is None else 0,
            f"{basis}_micros": round((cost or 0) * 10**6),
        }


def _totals(spend: Any) -> Iterator[dict[str, Any]]:
    sums = {f"sum_{name}": Sum(name) for name in FIGURES}
    for by, labels in TOTALS.items():
        month = TruncMonth("day", DateField())
        spans = [(False, F("day"), ["workspace_id"]), (True, month, ["workspace_id"])]
        if by not in ("workspace", "person"):
            spans.append((True, month, ["workspace_id", "person_id"]))
        for is_month, start, whose in spans:
            for row in spend.objects.values(*whose, start=start, **labels).annotate(**sums):
                figures = {name.removeprefix("sum_"): value for name, value in row.items()}
                yield {"by": by, "is_month": is_month, "key": 0, **figures}


def _create(model: Any, rows: Iterator[dict[str, Any]]) -> None:
    while batch := [model(**row) for row in islice(rows, AT_ONCE)]:
        model.objects.bulk_create(batch)


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_ledger_of_spend")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
