"""`visual_verify`: a judge scores a run's screenshots, and a person may overrule it."""

import io
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef

from agentsettings.common.errors import Conflict, NotFound, Refusal
from agentsettings.common.text import one_line
from agentsettings.workspaces.access import Actor, lock_workspace
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.protocol.outcomes import LONGEST_SIDE
from governor.runs.audit import Result, Waiting
from governor.runs.checks import post_flight
from governor.runs.checks.judging import request_judgement
from governor.runs.checks.post_flight import Entry
from governor.runs.models import Exhibit, Judgement, Moment, Run, Screenshot, Status
from profiles.visual_checks import VISUAL_VERIFY, View, views_of, visual_entries, with_defaults

INSTRUCTIONS = (
    "The evidence is a task, then screenshots of web pages before and after an agent did it. "
    "Score 1 if every page looks sound afterwards and changed only as the task intends, and 0 if "
    "any is visibly broken: blank, an error, unstyled, overlapping, cut off or unreadable. "
    "If you cannot see the pictures, say so and give no verdict."
)
TASK_LENGTH = 8_000
REASON_LENGTH = 300


@dataclass(frozen=True)
class Pair:
    before: Screenshot
    after: Screenshot

    @property
    def both(self) -> list[Screenshot]:
        return [self.before, self.after]


def screenshot_store(
    run: Run, moment: Moment, route: str, viewport: str, image: bytes | None, problem: str
) -> None:
    """For the run's executor. A retry replaces what the earlier attempt sent."""
    if (route, viewport) not in views_in(run):
        raise ValidationError("The run's checks do not ask for this route and viewport.")
    if (image is None) == (not problem):
        raise ValidationError("Send either an image or the problem that prevented one.")
    values = {"jpeg": None if image is None else _redrawn(image), "problem": problem}
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        if not Run.objects.filter(pk=run.pk, status=Status.RUNNING).exists():
            raise Conflict(f"Run {run.pk} is not running.")
        view = {"route": route, "viewport": viewport}
        run.screenshots.filter(moment__in=[moment, Moment.AFTER], **view).delete()
        run.screenshots.create(moment=moment, **view, **values)


def views_in(run: Run) -> list[View]:
    return list(dict.fromkeys(v for entry in visual_entries(run.plan) for v in views_of(entry)))


def pairs_of(run: Run, views: list[View]) -> list[Pair]:
    """What never arrived is an unsaved screenshot that says so. Pictures load when read."""
    stored = {(s.moment, s.route, s.viewport): s for s in run.screenshots.defer("jpeg")}

    def at(moment: Moment, route: str, viewport: str) -> Screenshot:
        absent = Screenshot(moment=moment, route=route, viewport=viewport, problem="None was sent.")
        return stored.get((moment, route, viewport), absent)

    return [Pair(at(Moment.BEFORE, *view), at(Moment.AFTER, *view)) for view in views]


def picture_for(actor: Actor, screenshot_id: int) -> bytes:
    is_visible = Exists(Run.objects.visible_to(actor).filter(pk=OuterRef("run")))
    visible = Screenshot.objects.filter(is_visible, pk=screenshot_id)
    if jpeg := visible.values_list("jpeg", flat=True).first():
        return bytes(jpeg)
    raise NotFound("There is no such screenshot that you can see.")


def _redrawn(upload: bytes) -> bytes:
    """Only pixels survive."""
    from PIL import Image  # Large, and most workers never need it.

    try:
        with Image.open(io.BytesIO(upload), formats=["JPEG", "PNG"]) as image:
            if max(image.size) > LONGEST_SIDE:
                raise Image.DecompressionBombError
            pixels = image.convert("RGB")
    except Image.DecompressionBombError:
        raise ValidationError({"image": f"The limit is {LONGEST_SIDE:,} pixels a side."}) from None
    except (OSError, SyntaxError, ValueError):
        raise ValidationError({"image": "This is not a readable JPEG or PNG image."}) from None
    pixels.info.clear()
    jpeg = io.BytesIO()
    pixels.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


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
