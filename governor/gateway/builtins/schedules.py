from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from agentsettings.text import SLUG_LENGTH
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.builtins.tasks import require_no_more_access
from governor.gateway.sessions import Session
from governor.runs.cron import MAX_LENGTH
from governor.runs.schedules.models import Schedule
from governor.runs.triggers.models import MAX_PROMPT_LENGTH
from governor.runs.triggers.services import trigger_create
from profiles.overlays.layers import layers_for, narrowed
from profiles.resolution import resolve_access


@builtin(
    "schedule.create",
    Tier.SCAFFOLD,
    {
        "name": text("Lower-case letters, digits, hyphens and underscores.", SLUG_LENGTH),
        "prompt": text("What each task should do.", MAX_PROMPT_LENGTH),
        "cron": text("Five fields, such as `0 9 * * MON-FRI`.", MAX_LENGTH),
        "timezone": text("A name such as Europe/Berlin. Defaults to UTC.", 64),
        "project": text("Defaults to this run's project.", SLUG_LENGTH),
        "profile": text("A profile with no more access than this run's own.", SLUG_LENGTH),
    },
    required=["name", "prompt", "cron"],
)
@transaction.atomic
def create_schedule(
    session: Session, project: str | None = None, profile: str | None = None, **values: str
) -> dict[str, Any]:
    """Queue a task at set times. It runs under this run's profile unless another is named."""
    run = session.run
    pin = profile or (run.profile.slug if run.profile else None)
    if pin is None:  # Unpinned, it would follow the workspace default wherever that went.
        raise ValidationError({"profile": "This run has no profile, so name one."})
    schedule = trigger_create(
        session.actor, Schedule, project=project or str(run.project), profile=pin, **values
    )
    access = resolve_access(run.workspace, schedule.profile, schedule.project)
    layers = layers_for(schedule.profile, schedule.project, schedule.author)
    require_no_more_access(session, schedule.profile, narrowed(access, layers))
    return {
        "name": schedule.name,
        "project": schedule.project.name,
        "profile": pin,
        "fires": f"{schedule.in_words} ({schedule.timezone})",
    }
