"""`visual_verify`: a judge scores the screenshots, and a person may overrule a low score."""

from typing import Any

from agentsettings.errors import Refusal
from agentsettings.text import one_line
from agentsettings.workspaces.access import Actor
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.runs.checks import post_flight
from governor.runs.checks.post_flight import Entry
from governor.runs.checks.results import Result, Waiting
from governor.runs.judging.models import Exhibit, Judgement
from governor.runs.judging.services import request_judgement
from governor.runs.models import Run, Status
from governor.runs.visual.models import Screenshot
from governor.runs.visual.screenshots import pairs_of
from profiles.visual_checks import VISUAL_VERIFY, views_of, with_defaults

INSTRUCTIONS = (
    "The evidence is a task, then screenshots of web pages before and after an agent did it. "
    "Score 1 if every page looks sound afterwards and changed only as the task intends, and 0 if "
    "any is visibly broken: blank, an error, unstyled, overlapping, cut off or unreadable. "
    "If you cannot see the pictures, say so and give no verdict."
)
TASK_LENGTH = 8_000
REASON_LENGTH = 300


class VisualCheck(Kind):
    name, label = "visual_check", "Visual check"
    ends_with_run = True

    def details(self, decision: Decision) -> dict[str, Any]:
        run, entry = decision.run, decision.payload["entry"]
        return {**decision.payload, "pairs": pairs_of(run, views_of(entry)) if run else []}

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        assert decision.run is not None
        verb = "approved" if answer.approves else "rejected"
        reason = f"{actor.user} {verb} the screenshots. {answer.note}"
        post_flight.settle(decision.run, _result(answer.approves, reason))


def visual_verify(run: Run, entry: Entry) -> Result | Waiting:
    pairs = pairs_of(run, views_of(entry))
    # A project that could not be served until the agent mended it is still worth judging.
    if missing := next((pair.after for pair in pairs if pair.after.problem), None):
        return _fall_short(run, entry, None, _exhibit(missing).text)
    evidence = [_exhibit(screenshot) for pair in pairs for screenshot in pair.both]
    task = Exhibit(text=f"The task: {run.prompt[:TASK_LENGTH] or 'not recorded.'}")
    try:
        judgement = request_judgement(run, INSTRUCTIONS, [task, *evidence], VISUAL_VERIFY)
    except Refusal as refusal:
        return _fall_short(run, entry, None, str(refusal))
    return Waiting(f"Waiting for run {judgement.judge_id} to judge its screenshots.")


def take_judgement(judgement: Judgement) -> None:
    run, score = judgement.subject, judgement.score
    if run.status != Status.NEEDS_REVIEW:
        return
    entry = run.plan["post_flight_checks"][run.checks_done]
    threshold = with_defaults(entry)["judge_threshold"]
    if score is not None and score >= threshold:
        post_flight.settle(run, _result(True, f"{_standing(score, threshold)} {judgement.reason}"))
    elif isinstance(result := _fall_short(run, entry, score, judgement.reason), Waiting):
        post_flight.wait(run, result.reason)
    else:
        post_flight.settle(run, result)


def _fall_short(run: Run, entry: Entry, score: float | None, reason: str) -> Result | Waiting:
    entry = with_defaults(entry)
    standing = _standing(score, entry["judge_threshold"])
    if not (run.profile and run.profile.interactive_approvals):
        return _result(False, f"{standing} {reason}")
    payload = {"entry": entry, "standing": standing, "reason": reason}
    decision_raise(VisualCheck, f"Run {run.pk} needs its pages looked at", run=run, payload=payload)
    return Waiting("Waiting for a person to look at its screenshots.")


def _standing(score: float | None, threshold: float) -> str:
    if score is None:
        return "The pages got no score."
    return f"The pages scored {score:g}, and needed {threshold:g}."


def _exhibit(screenshot: Screenshot) -> Exhibit:
    if screenshot.problem:
        return Exhibit(text=f"No picture of {screenshot}: {screenshot.problem}")
    return Exhibit(text=f"{screenshot}:", jpeg=screenshot.jpeg)


def _result(passed: bool, reason: str) -> Result:
    return Result(passed, one_line(reason)[:REASON_LENGTH])
