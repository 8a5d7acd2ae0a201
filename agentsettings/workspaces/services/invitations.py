from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from agentsettings.errors import Forbidden, NotFound
from agentsettings.validation import validate
from agentsettings.workspaces import audit, bearer
from agentsettings.workspaces.access import (
    Actor,
    Right,
    find_actor,
    lock_workspace,
    members_of,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Invitation, Role, User
from agentsettings.workspaces.services.accounts import user_create
from agentsettings.workspaces.services.members import member_add, right_to_grant

LIFETIME = timedelta(days=7)


def invitation_create(actor: Actor, *, role: Role, email: str = "") -> str:
    """Returns the secret for the link, which works once."""
    secret = bearer.new_secret("invite")
    with writing(actor, right_to_grant(role)):
        invitation = Invitation(
            workspace=actor.workspace,
            invited_by=actor.user,
            email=email.strip().lower(),
            role=role,
            digest=bearer.digest(secret),
            expires_at=timezone.now() + LIFETIME,
        )
        validate(invitation)
        if members_of(actor.workspace).filter(email=invitation.email).exists():
            raise ValidationError({"email": "This person is already a member."})
        invitation.save()
        audit.record(actor, WorkspaceAction.INVITATION_CREATED, invitation, {"role": role})
    return secret


def invitation_revoke(actor: Actor, invitation_id: int) -> None:
    with writing(actor, Right.MANAGE):
        invitation = actor.workspace.invitations.usable().filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFound("There is no such open invitation.")
        _end(invitation)
        audit.record(actor, WorkspaceAction.INVITATION_REVOKED, invitation)


def open_invitation(secret: str) -> Invitation:
    """An invitation is only as good as its sender's role is now."""
    invitation: Invitation | None = (
        Invitation.objects.usable().filter(digest=bearer.digest(secret)).first()
    )
    if invitation:
        sender = find_actor(invitation.invited_by, invitation.workspace.slug)
        if sender and sender.can(right_to_grant(Role(invitation.role))):
            return invitation
    raise NotFound("This invitation has expired, been used or been revoked. Ask for a new one.")


@transaction.atomic
def invitation_accept(secret: str, user: User) -> Actor:
    lock_workspace(open_invitation(secret).workspace_id)
    invitation = open_invitation(secret)  # Again, now that nobody else can be using it.
    if member := find_actor(user, invitation.workspace.slug):
        return member
    if invitation.email and invitation.email != user.email:
        raise Forbidden(f"This invitation is for {invitation.email}, not {user.email}.")
    _end(invitation)
    return member_add(user, invitation.workspace, Role(invitation.role))


@transaction.atomic
def invitation_sign_up(secret: str, *, email: str, password: str, name: str) -> Actor:
    return invitation_accept(secret, user_create(email=email, password=password, name=name))


def _end(invitation: Invitation) -> None:
    invitation.ended_at = timezone.now()
    invitation.save(update_fields=["ended_at"])
