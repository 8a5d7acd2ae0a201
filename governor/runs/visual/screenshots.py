"""Storing and finding a run's screenshots."""

import io
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef

from agentsettings.errors import Conflict, NotFound
from agentsettings.workspaces.access import Actor, lock_workspace
from governor.runner.outcomes import LONGEST_SIDE
from governor.runs.models import Run, Status
from governor.runs.visual.models import Moment, Screenshot
from profiles.visual_checks import View, views_of, visual_entries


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
