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
from governor.protocol.outcomes import LONGEST_SIDE
from governor.protocol.plan import Entry
from governor.runs.audit import CheckResult
from governor.runs.checks.judging import request_judgement
from governor.runs.models import Exhibit, Judgement, Moment, Run, Screenshot, Status
from profiles.visual_checks import VISUAL_VERIFY, View, views_of, visual_checks_in, with_defaults

INSTRUCTIONS = (
    "The evidence is a task, then screenshots of web pages before and after an agent did it. "
    "Score 1 if every page looks sound afterwards and changed only as the task intends, and 0 if "
    "any is visibly broken: blank, an error, unstyled, overlapping, cut off or unreadable. "
    "If you cannot see the pictures, say so and give no verdict."
)
TASK_LENGTH = 8_000
REASON_LENGTH = 300


@dataclass(frozen=True)
class Waiting:
    """The check has no result yet."""

    reason: str
    question: dict[str, Any] | None = None
    """What to show a person in the inbox, if it is a person that the check waits for."""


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
    """For whoever executes the run. A retry replaces what the earlier attempt sent."""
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
    return list(
        dict.fromkeys(
            v for entry in visual_checks_in(run.plan["post_flight_checks"]) for v in views_of(entry)
        )
    )


def pairs_of(run: Run, views: list[View]) -> list[Pair]:
    """One that never arrived is an unsaved screenshot that says so. Pictures load on first use."""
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


def visual_verify(run: Run, entry: Entry) -> CheckResult | Waiting:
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


def result_of(judgement: Judgement, entry: Entry) -> CheckResult | Waiting:
    score, threshold = judgement.score, with_defaults(entry)["judge_threshold"]
    if score is not None and score >= threshold:
        return result_with(True, f"{_standing(score, threshold)} {judgement.reason}")
    return _fall_short(judgement.subject, entry, score, judgement.reason)


def result_with(passed: bool, reason: str) -> CheckResult:
    return CheckResult(passed, one_line(reason)[:REASON_LENGTH])


def _fall_short(run: Run, entry: Entry, score: float | None, reason: str) -> CheckResult | Waiting:
    entry = with_defaults(entry)
    standing = _standing(score, entry["judge_threshold"])
    if not (run.profile and run.profile.interactive_approvals):
        return result_with(False, f"{standing} {reason}")
    question = {"entry": entry, "standing": standing, "reason": reason}
    return Waiting("Waiting for a person to look at its screenshots.", question)


def _standing(score: float | None, threshold: float) -> str:
    if score is None:
        return "The pages got no score."
    return f"The pages scored {score:g}, and needed {threshold:g}."


def _exhibit(screenshot: Screenshot) -> Exhibit:
    if screenshot.problem:
        return Exhibit(text=f"No picture of {screenshot}: {screenshot.problem}")
    return Exhibit(text=f"{screenshot}:", jpeg=screenshot.jpeg)


def _redrawn(upload: bytes) -> bytes:
    """Draws the picture afresh, so that nothing but its pixels is kept."""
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
