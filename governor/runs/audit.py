"""What the audit log says of runs and their checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentsettings.workspaces.audit import Action, record_in
from governor.protocol.plan import Entry
from governor.runs.models import Run

SYSTEM = "system"


class RunAction(Action):
    LAUNCHED = "run.launched", "launched"
    CLAIMED = "run.claimed", "claimed"
    REQUEUED = "run.requeued", "queued again"
    FELL_BACK = "run.fell_back", "moved to a fallback model in"
    CHECKED = "run.checked", "checked"
    CARRIED_ON = "run.carried_on", "carried on with"
    ENDED = "run.ended", "ended"
    DRAFT_MERGED = "run.draft_merged", "merged the draft skill of"


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    reason: str


def record_on(run: Run, by: str, action: Action, detail: Mapping[str, Any], **columns: str) -> None:
    record_in(
        run.workspace,
        by,
        action,
        run,
        detail,
        run_id=run.pk,
        profile_id=run.profile_id,
        profile_version=run.profile_version,
        **columns,
    )


def record_check(run: Run, entry: Entry, result: CheckResult) -> None:
    outcome = "pass" if result.passed else "block"
    detail = {"check": entry["kind"]}
    record_on(run, SYSTEM, RunAction.CHECKED, detail, outcome=outcome, rule=result.reason)
