"""What whoever executes a run tells the server: its progress, then its outcome."""

from collections.abc import Sequence
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.common.masks import mask
from agentsettings.workspaces.access import lock_workspace
from capabilities.models.secret import own_secrets_to_mask
from governor.protocol.outcomes import Line, Outcome, Request
from governor.runs.audit import RunAction, record_on
from governor.runs.checks import post_flight
from governor.runs.files import committed_by
from governor.runs.lifecycle.ending import end
from governor.runs.models import OutputLine, Run, Status
from governor.runs.planning.revisions import with_fallback_model
from governor.runs.usage.caps import require_under_caps
from governor.runs.usage.ledger import record_spend
from governor.runs.usage.pricing import priced_outcome

MAX_LINES = 5_000
CUT_SHORT = Line("notice", f"Only the first {MAX_LINES:,} lines of output are kept.")
REPORTED = [
    "answer", "diff", "branch", "pull_request_body", "pull_request_url", "turns",
    "matched_globs",
]  # fmt: skip


@transaction.atomic
def run_heartbeat(run: Run, first: int, lines: Sequence[Line], conversation: str | None) -> None:
    """Lines are numbered from `first`, so a beat that is sent twice is stored once."""
    if run.has_live_token:
        Run.objects.filter(pk=run.pk).update(
            last_seen_at=timezone.now(), conversation=conversation or run.conversation
        )
    secrets = secrets_of(run) if lines else ()
    masked = (replace(line, text=mask(line.text, secrets)) for line in lines)
    rows = (
        OutputLine(run=run, number=number, **vars(line if number < MAX_LINES else CUT_SHORT))
        for number, line in enumerate(masked, first)
        if number <= MAX_LINES
    )
    OutputLine.objects.bulk_create(rows, ignore_conflicts=True)


def run_use(run: Run, first: int, requests: list[Request]) -> None:
    """Counts requests as they are made, until the final figures replace them.

    They are numbered from `first`. The run's `turns` says how many it has, so a repeat counts once.
    """
    seen = run.turns
    if not (new := requests[max((seen or 0) - first, 0) :]):
        return
    used = priced_outcome(run, Outcome.using(new))
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        # A cancelled run's CLI takes a moment to stop.
        unbilled = Run.objects.filter(
            pk=run.pk, status__in=[Status.RUNNING, Status.CANCELLED], billed_at=None
        )
        if unbilled.filter(turns=seen).update(turns=first + len(requests)):
            record_spend(run, used)
        elif unbilled.exists():  # Another beat came in between.
            run.refresh_from_db(fields=["turns"])
            run_use(run, first, requests)


@transaction.atomic
def run_fall_back(run: Run, by: str, model: str) -> None:
    """Moves the run to a model of its fallback chain, which then gets the outcome and the bill."""
    if model not in run.plan["retry"]["model_fallback"]:
        raise ValidationError({"model": "This is not in the run's fallback chain."})
    require_under_caps(run)
    plan = with_fallback_model(run.plan, model)
    if not Run.objects.filter(pk=run.pk, status=Status.RUNNING).update(plan=plan):
        raise Conflict(f"Run {run.pk} has already ended.")
    record_on(run, by, RunAction.FELL_BACK, {"from": run.plan["model"], "to": model})


def run_finish(run: Run, by: str, outcome: Outcome, witness: str = "") -> None:
    """A failure ends the run now. A success still has its post-flight checks to pass."""
    used = priced_outcome(run, outcome)
    if run.status == Status.QUEUED:
        raise Conflict(f"Run {run.pk} has not started.")
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        outcome = outcome.with_artifact(committed_by(run), run.plan)
        outcome = _masked(outcome, secrets_of(run))
        # Where the CLI does not say, what its heartbeats reported stands.
        figures = {name: said for name in REPORTED if (said := getattr(outcome, name)) is not None}
        figures["billed_at"] = timezone.now() if used.by_model else None
        row = Run.objects.filter(pk=run.pk)
        is_first = row.filter(status=Status.RUNNING).update(
            token_digest=None, status_reason=outcome.reason, witness=witness, **figures
        )
        # What a run used before someone cancelled it still counts.
        unbilled = row.filter(status=Status.CANCELLED, billed_at=None)
        if is_first or unbilled.update(**figures):
            run.refresh_from_db()
            if used.by_model:
                record_spend(run, used, so_far=True)
        if is_first and outcome.status == "succeeded":
            post_flight.advance(run, by)
        elif is_first:
            end(run, by, Status(outcome.status), outcome.reason, failure=outcome.failure or "")
    if not is_first:
        raise Conflict(f"Run {run.pk} has already ended.")


def _masked(outcome: Outcome, secrets: tuple[str, ...]) -> Outcome:
    """The reason is often a CLI's own error output. The diff stays exact, to be reviewed."""
    return replace(
        outcome,
        reason=mask(outcome.reason, secrets)[:500],
        answer=mask(outcome.answer, secrets, by_name=False),
        pull_request_body=mask(outcome.pull_request_body, secrets, by_name=False),
    )


def secrets_of(run: Run) -> tuple[str, ...]:
    return run.workspace.secrets.to_mask() + own_secrets_to_mask(run.workspace_id, run.person)
