"""The checks before a run, which come before anything is prepared for it."""

from collections.abc import Callable

from governor.runs.checks.results import Result, record
from governor.runs.models import Readiness, Run


def readiness_guard(run: Run) -> Result:
    if (item := run.backlog_item) is None:
        return Result(True, "No backlog item is linked, which counts as ready.")
    if item.done:
        return Result(False, f"Backlog item {item.pk} is done.")
    is_ready = item.readiness == Readiness.READY
    return Result(is_ready, f"Backlog item {item.pk} {'is ready' if is_ready else 'needs info'}.")


CHECKS: dict[str, Callable[[Run], Result]] = {"readiness_guard": readiness_guard}


def first_block(run: Run) -> str | None:
    """Runs the checks in order, and says why if one blocks. Unknown kinds are ignored."""
    for entry in run.plan["pre_flight_checks"]:
        if check := CHECKS.get(entry["kind"]):
            record(run, entry, result := check(run))
            if not result.passed:
                return result.reason
    return None
