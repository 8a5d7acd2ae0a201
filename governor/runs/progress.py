"""What whoever executes a run tells the server while it goes."""

from collections.abc import Sequence
from dataclasses import replace

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.errors import Conflict
from agentsettings.masks import mask
from governor.runner.outcomes import Line
from governor.runs.audit import RunAction, record_on
from governor.runs.models import OutputLine, Run, Status

MAX_LINES = 5_000
CUT_SHORT = Line("notice", f"Only the first {MAX_LINES:,} lines of output are kept.")


@transaction.atomic
def run_heartbeat(run: Run, first: int, lines: Sequence[Line], conversation: str | None) -> None:
    """Lines are numbered from `first`, so a beat that is sent twice is stored once."""
    if run.has_live_token:
        Run.objects.filter(pk=run.pk).update(
            last_seen_at=timezone.now(), conversation=conversation or run.conversation
        )
    secrets = run.workspace.secrets.to_mask() if lines else ()
    masked = (replace(line, text=mask(line.text, secrets)) for line in lines)
    rows = (
        OutputLine(run=run, number=number, **vars(line if number < MAX_LINES else CUT_SHORT))
        for number, line in enumerate(masked, first)
        if number <= MAX_LINES
    )
    OutputLine.objects.bulk_create(rows, ignore_conflicts=True)


@transaction.atomic
def run_fall_back(run: Run, by: str, model: str) -> None:
    """Moves the run to a model of its fallback chain, which then gets the outcome and the bill."""
    if model not in run.plan["retry"]["model_fallback"]:
        raise ValidationError({"model": "This is not in the run's fallback chain."})
    plan = run.plan | {"model": model, "origins": run.plan["origins"] | {"model": "quota fallback"}}
    plan["model_reason"] = "The model before it was out of quota."
    if not Run.objects.filter(pk=run.pk, status=Status.RUNNING).update(plan=plan):
        raise Conflict(f"Run {run.pk} has already ended.")
    record_on(run, by, RunAction.FELL_BACK, {"from": run.plan["model"], "to": model})
