from typing import Any

from agentsettings.errors import Conflict
from agentsettings.text import SLUG_LENGTH
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.backlog.services import MAX_BODY_LENGTH, item_create, item_update
from governor.runs.models import Readiness


@builtin(
    "backlog.create",
    Tier.SCAFFOLD,
    {
        "title": text("What to do, in one line.", 200),
        "body": text("What whoever takes it on needs to know.", MAX_BODY_LENGTH),
        "project": text("Defaults to this run's project.", SLUG_LENGTH),
        "readiness": {"type": "string", "enum": Readiness.values, "default": "ready"},
    },
    required=["title"],
)
def create_item(session: Session, project: str | None = None, **values: str) -> dict[str, Any]:
    """Add an item to a project's backlog. Nothing runs until a person dispatches it."""
    item = item_create(session.actor, project=project or str(session.run.project), **values)
    return {"id": item.pk, "project": item.project.name, "readiness": item.readiness}


@builtin("backlog.complete", Tier.SCAFFOLD)
def complete_item(session: Session) -> dict[str, Any]:
    """Mark the backlog item that this run was started for as done."""
    if session.run.backlog_item_id is None:
        raise Conflict("This run was not started for a backlog item.")
    item = item_update(session.actor, session.run.backlog_item_id, done=True)
    return {"id": item.pk, "done": item.done}
