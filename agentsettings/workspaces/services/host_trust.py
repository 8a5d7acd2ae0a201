"""Host trust belongs to a person across the whole deployment, and passes from hand to hand."""

from django.db.models import QuerySet

from agentsettings.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, membership_of, workspaces_of, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import User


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
        _save(actor, user, trusted=trusted)


def ends_with_role(actor: Actor, person: User) -> bool:
    """Whether removing or demoting the person takes their host trust too.

    Someone with another workspace may need it there, so only another holder takes it from them.
    """
    others = holders().exclude(pk=person.pk)
    if not (person.has_host_trust and others.exists()):
        return False
    return others.filter(pk=actor.user.pk).exists() or workspaces_of(person).count() == 1


def host_trust_withdraw(actor: Actor, person: User, *, keep: bool) -> None:
    """Part of removing or demoting the person. Only a holder may choose that they `keep` it."""
    if not person.has_host_trust:
        return
    current = list(holders().select_for_update(no_key=True))
    if ends_with_role(actor, person) and not (keep and actor.user in current):
        _save(actor, person, trusted=False)


def _save(actor: Actor, user: User, *, trusted: bool) -> None:
    user.has_host_trust = trusted
    user.save(update_fields=["has_host_trust"])
    action = WorkspaceAction.TRUST_GRANTED if trusted else WorkspaceAction.TRUST_REVOKED
    audit.record(actor, action, user)
