"""From an agent's success to the run's end: each check in order, then a person's review."""

from collections.abc import Callable
from typing import Any

from agentsettings.workspaces.access import Actor
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.runs.audit import SYSTEM, Result, Waiting, record
from governor.runs.lifecycle.ending import end
from governor.runs.models import Run, Status, Witness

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


class RunReview(Kind):
    name, label = "run_review", "Run review"
    ends_with_run = True
    verbs = ("Accept", "Reject")

    def details(self, decision: Decision) -> dict[str, Any]:
        return {"run": decision.run}

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        assert decision.run is not None
        status, verb = (
            (Status.SUCCEEDED, "Accepted") if answer.approves else (Status.FAILED, "Rejected")
        )
        reason = f"{verb} by {actor.user}. {answer.note}".strip()[:500]
        end(decision.run, actor.user.email, status, reason, witness=Witness.REVIEWER)


def request_review(run: Run) -> None:
    decision_raise(RunReview, f"Run {run.pk} is ready for review", run=run)
