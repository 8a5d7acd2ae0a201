"""Host trust belongs to a person across the whole deployment, and passes from hand to hand."""

from django.db.models import QuerySet

from agentsettings.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.members import membership_of


def holders() -> QuerySet[User]:
    return User.objects.filter(has_host_trust=True, is_active=True)


def candidate(actor: Actor, user_id: int) -> User:
    """A member, or any holder: leaving a workspace must not put someone's trust out of reach."""
    actor.require_host_trust("only its holders decide who has it")
    return holders().filter(pk=user_id).first() or membership_of(actor, user_id).user


def host_trust_set(actor: Actor, user_id: int, *, trusted: bool) -> None:
    with writing(actor, Right.MANAGE):
        # Holders in different workspaces share no workspace lock.
        current = list(holders().select_for_update(no_key=True))
        actor.user.refresh_from_db(fields=["has_host_trust"])
        user = candidate(actor, user_id)
        if user.has_host_trust == trusted:
            return
        if current == [user]:
            raise Conflict("Someone must hold host trust. Pass it on first.")
        user.has_host_trust = trusted
        user.save(update_fields=["has_host_trust"])
        action = WorkspaceAction.TRUST_GRANTED if trusted else WorkspaceAction.TRUST_REVOKED
        audit.record(actor, action, user)
