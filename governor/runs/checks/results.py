from dataclasses import dataclass
from typing import Any

from governor.runs.audit import SYSTEM, RunAction, record_on
from governor.runs.models import Run


@dataclass(frozen=True)
class Result:
    passed: bool
    reason: str


@dataclass(frozen=True)
class Waiting:
    """The check will hand its result to `post_flight.settle` later."""

    reason: str


def record(run: Run, entry: dict[str, Any], result: Result) -> None:
    outcome = "pass" if result.passed else "block"
    detail = {"check": entry["kind"]}
    record_on(run, SYSTEM, RunAction.CHECKED, detail, outcome=outcome, rule=result.reason)
