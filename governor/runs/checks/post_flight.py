"""From an agent's success to the run's end: each check in order, then a review if one is required.

Call these with the workspace locked.
"""

from collections.abc import Callable
from typing import Any

from governor.runs.audit import SYSTEM
from governor.runs.checks.results import Result, Waiting, record
from governor.runs.checks.review import request_review
from governor.runs.ending import end
from governor.runs.models import Run, Status

Entry = dict[str, Any]
GATE_SUMMARY = "gate_summary"


def gate_summary(run: Run, entry: Entry) -> Result:
    entries = [*run.plan["pre_flight_checks"], *run.plan["post_flight_checks"]]
    gates = [each["kind"] for each in entries if each["kind"] != GATE_SUMMARY]
    gates += ["review"] if run.plan["require_review"] else []
    return Result(True, f"Gates expected: {', '.join(gates) or 'none'}.")


CHECKS: dict[str, Callable[[Run, Entry], Result | Waiting]] = {GATE_SUMMARY: gate_summary}


def advance(run: Run, by: str = SYSTEM) -> None:
    """Goes on from where the run last waited. Unknown kinds are ignored."""
    for entry in run.plan["post_flight_checks"][run.checks_done :]:
        check = CHECKS.get(entry["kind"])
        result = check(run, entry) if check else None
        if isinstance(result, Waiting):
            wait(run, result.reason)
            return
        if not _note(run, entry, result):
            return
    if run.plan["require_review"]:
        wait(run, "Waiting for a person to review it.")
        request_review(run)
    else:
        end(run, by, Status.SUCCEEDED, run.status_reason)


def settle(run: Run, result: Result) -> None:
    """Takes the result of the check that the run is waiting on, unless it has ended meanwhile."""
    run.refresh_from_db()
    if run.status == Status.NEEDS_REVIEW:
        run.status_reason = ""
        if _note(run, run.plan["post_flight_checks"][run.checks_done], result):
            advance(run)


def wait(run: Run, reason: str) -> None:
    run.status, run.status_reason = Status.NEEDS_REVIEW, reason
    run.save(update_fields=["status", "status_reason"])


def summarise_gates(run: Run) -> None:
    """A run that ends early still gets the summary that it never reached."""
    for entry in run.plan["post_flight_checks"][run.checks_done :]:
        if entry["kind"] == GATE_SUMMARY:
            record(run, entry, gate_summary(run, entry))


def _note(run: Run, entry: Entry, result: Result | None) -> bool:
    """Whether the run may go on."""
    run.checks_done += 1
    run.save(update_fields=["checks_done"])
    if result:
        record(run, entry, result)
    if result and not result.passed:
        end(run, SYSTEM, Status.BLOCKED, result.reason)
        return False
    return True
