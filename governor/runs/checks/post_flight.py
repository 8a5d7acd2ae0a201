"""From an agent's success to the run's end: each check in order, then a person's review."""

from collections.abc import Callable
from typing import Any

from django.db.models.functions import Left

from agentsettings.workspaces.access import Actor
from governor.inbox.enclosures import LONGEST_INLINE
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.protocol.plan import Entry
from governor.runs.audit import SYSTEM, CheckResult, record_check
from governor.runs.checks import visual
from governor.runs.checks.visual import Waiting
from governor.runs.lifecycle.ending import end
from governor.runs.models import Judgement, Run, Status, Witness
from profiles.visual_checks import VISUAL_VERIFY, views_of

GATE_SUMMARY = "gate_summary"


def _gate_summary(run: Run, entry: Entry) -> CheckResult:
    entries = [*run.plan["pre_flight_checks"], *run.plan["post_flight_checks"]]
    gates = [each["kind"] for each in entries if each["kind"] != GATE_SUMMARY]
    gates += ["review"] if run.plan["require_review"] else []
    return CheckResult(True, f"Gates expected: {', '.join(gates) or 'none'}.")


CHECKS: dict[str, Callable[[Run, Entry], CheckResult | Waiting]] = {
    GATE_SUMMARY: _gate_summary,
    VISUAL_VERIFY: visual.visual_verify,
}


def advance(run: Run, by: str = SYSTEM) -> None:
    """Goes on from where the run last waited. Unknown kinds of check are ignored."""
    for entry in run.plan["post_flight_checks"][run.checks_done :]:
        check = CHECKS.get(entry["kind"])
        if not _take(run, entry, check(run, entry) if check else None):
            return
    if run.plan["require_review"]:
        _wait(run, "Waiting for a person to review it.")
        request_review(run)
    else:
        end(run, by, Status.SUCCEEDED, run.status_reason)


def take_judgement(judgement: Judgement) -> None:
    """The judge of a visual check has ended."""
    _resume(judgement.subject, lambda entry: visual.result_of(judgement, entry))


def summarise_gates(run: Run) -> None:
    """A run that ends early still gets the summary that it never reached."""
    for entry in run.plan["post_flight_checks"][run.checks_done :]:
        if entry["kind"] == GATE_SUMMARY:
            record_check(run, entry, _gate_summary(run, entry))


def request_review(run: Run) -> None:
    decision_raise(RunReview, f"Run {run.pk} is ready for review", run=run)


class RunReview(Kind):
    name, label = "run_review", "Run review"
    ends_with_run = True
    changes_access = False
    verbs = ("Accept", "Reject")

    def details(self, decision: Decision) -> dict[str, Any]:
        return {"run": _run_of(decision)}

    def preview(self, decision: Decision) -> dict[str, Any]:
        texts = ["prompt", "answer", "diff"]
        starts = (Left(name, LONGEST_INLINE + 1) for name in texts)
        branch, *read = Run.objects.values_list("branch", *starts).get(pk=decision.run_id or 0)
        is_cut = any(len(text) > LONGEST_INLINE for text in read)
        return {"run": dict(zip(texts, read, strict=True), branch=branch), "is_cut": is_cut}

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        status, verb = (
            (Status.SUCCEEDED, "Accepted") if answer.approves else (Status.FAILED, "Rejected")
        )
        reason = f"{verb} by {actor.user}. {answer.note}".strip()[:500]
        end(_run_of(decision), actor.user.email, status, reason, witness=Witness.REVIEWER)


class VisualCheck(Kind):
    name, label = "visual_check", "Visual check"
    ends_with_run = True
    changes_access = False

    def details(self, decision: Decision) -> dict[str, Any]:
        run, entry = _run_of(decision), decision.payload["entry"]
        return {**decision.payload, "run": run, "pairs": visual.pairs_of(run, views_of(entry))}

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        verb = "approved" if answer.approves else "rejected"
        reason = f"{actor.user} {verb} the screenshots. {answer.note}"
        _resume(_run_of(decision), lambda entry: visual.result_with(answer.approves, reason))


def _run_of(decision: Decision) -> Run:
    assert decision.run_id is not None
    return Run.objects.get(pk=decision.run_id)


def _resume(run: Run, result_of: Callable[[Entry], CheckResult | Waiting]) -> None:
    """Goes on with the check that the run waits for, unless the run has ended meanwhile."""
    if run.status == Status.NEEDS_REVIEW:
        run.status_reason, entry = "", run.plan["post_flight_checks"][run.checks_done]
        if _take(run, entry, result_of(entry)):
            advance(run)


def _take(run: Run, entry: Entry, result: CheckResult | Waiting | None) -> bool:
    """Acts on a check's result, and says whether the run may go on to the next."""
    if isinstance(result, Waiting):
        if result.question:
            title = f"Run {run.pk} needs its pages looked at"
            decision_raise(VisualCheck, title, run=run, payload=result.question)
        _wait(run, result.reason)
        return False
    run.checks_done += 1
    run.save(update_fields=["checks_done"])
    if result is None:
        return True
    record_check(run, entry, result)
    if not result.passed:
        end(run, SYSTEM, Status.BLOCKED, result.reason)
    return result.passed


def _wait(run: Run, reason: str) -> None:
    run.status, run.status_reason = Status.NEEDS_REVIEW, reason
    run.save(update_fields=["status", "status_reason"])
