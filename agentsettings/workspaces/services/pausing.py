"""The switch that stops every agent in a workspace."""

from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.common.masks import mask
from agentsettings.common.text import one_line
from agentsettings.common.validation import is_storable
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.workspace import MAX_PAUSE_REASON

NO_REASON = "No reason was given."
COLUMNS = ["paused_at", "paused_by", "pause_reason"]


class Paused(Conflict):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The workspace is paused: {reason}")


def workspace_pause(actor: Actor, *, reason: str = "") -> Workspace:
    """Pausing it again changes only the reason, and only if one is given."""
    reason = one_line(reason)
    if len(reason) > MAX_PAUSE_REASON or not is_storable(reason):
        raise ValidationError({"reason": f"Use at most {MAX_PAUSE_REASON} ordinary characters."})
    with writing(actor, Right.MANAGE):
        workspace = Workspace.objects.get(pk=actor.workspace.pk)
        # Every member and every agent is shown it.
        reason = mask(reason, above.contents.secrets_to_mask(workspace))[:MAX_PAUSE_REASON]
        if workspace.paused_at is None:
            workspace.paused_at, workspace.paused_by = timezone.now(), actor.user.email
        elif reason in {"", workspace.pause_reason}:
            return workspace
        workspace.pause_reason = reason or NO_REASON
        workspace.save(update_fields=COLUMNS)
        audit.record(actor, WorkspaceAction.PAUSED, workspace, {"reason": workspace.pause_reason})
        above.contents.stop_for_pause(actor, str(Paused(workspace.pause_reason)))
    return workspace


def workspace_unpause(actor: Actor) -> Workspace:
    with writing(actor, Right.MANAGE):
        workspace = Workspace.objects.get(pk=actor.workspace.pk)
        if workspace.paused_at:
            detail = {"reason": workspace.pause_reason, "paused_at": workspace.paused_at}
            workspace.paused_at, workspace.paused_by, workspace.pause_reason = None, "", ""
            workspace.save(update_fields=COLUMNS)
            audit.record(actor, WorkspaceAction.UNPAUSED, workspace, detail)
            above.contents.go_on_after_pause(workspace)
    return workspace


def pause_reason_of(workspace_id: int) -> str:
    """Read afresh. Empty unless it is paused."""
    reasons = Workspace.objects.filter(pk=workspace_id).values_list("pause_reason", flat=True)
    return next(iter(reasons), "")


def require_unpaused(workspace_id: int) -> None:
    if reason := pause_reason_of(workspace_id):
        raise Paused(reason)
