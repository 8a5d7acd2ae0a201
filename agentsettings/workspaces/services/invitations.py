"""Inviting people to a workspace, and letting them in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

from django.db import transaction
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, NotFound, Throttled
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    find_actor,
    lock_workspace,
    members_of,
    require_admitted,
    right_to_grant,
    why_barred,
    writing,
)
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import Invitation, Role, SignIn, User, Workspace
from agentsettings.workspaces.models.credentials import CredentialQuerySet
from agentsettings.workspaces.services.accounts import address_verify, user_create
from agentsettings.workspaces.services.members import member_add

LIFETIME = timedelta(days=7)
MOST_AT_ONCE = 200
# Anyone can own a workspace, and invitations are mailed, so the limit is the sender's.
MOST_PER_DAY = 1_000


@dataclass
class Batch:
    """By address: the secret for its link, or why it needs none."""

    secrets: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def invitation_create(actor: Actor, *, role: Role, email: str = "") -> str:
    """Returns the secret for the link, which works once."""
    secret = vault.new_secret("invite")
    with writing(actor, right_to_grant(role)):
        since = timezone.now() - timedelta(days=1)
        sent = Invitation.objects.filter(invited_by=actor.user, created_at__gt=since)
        if sent.count() >= MOST_PER_DAY:
            raise Throttled(f"You can invite {MOST_PER_DAY:,} people a day. Nobody was invited.")
        invitation = Invitation(
            workspace=actor.workspace,
            invited_by=actor.user,
            email=email.strip().lower(),
            role=role,
            digest=vault.digest(secret),
            expires_at=timezone.now() + LIFETIME,
        )
        validate(invitation)
        invitation.save()
        audit.record(actor, WorkspaceAction.INVITATION_CREATED, invitation, {"role": role})
    return secret


def invitations_create(actor: Actor, *, role: Role, emails: Sequence[str]) -> Batch:
    """A list can be pasted again as it grows: nobody is invited twice."""
    batch = Batch()
    with writing(actor, right_to_grant(role)):
        members = members_of(actor.workspace).filter(email__in=emails)
        is_verified = dict(members.values_list("email", "email_verified"))
        invited = {each.email for each in open_invitations(actor.workspace)}
        for email in emails:
            if email in is_verified:
                doubt = "" if is_verified[email] else ", unverified"
                batch.skipped[email] = f"Already a member{doubt}"
            elif email in invited:
                batch.skipped[email] = "Already invited"
            else:
                batch.secrets[email] = invitation_create(actor, role=role, email=email)
    return batch


def invitations_mark_mailed(secrets: Iterable[str]) -> None:
    """Only for links that the sender never sees, since using one then verifies the address."""
    Invitation.objects.filter(digest__in=map(vault.digest, secrets)).update(mailed=True)


def invitation_revoke(actor: Actor, invitation_id: int) -> None:
    with writing(actor, Right.MANAGE):
        invitation = actor.workspace.invitations.usable().filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFound("There is no such open invitation.")
        invitation.end()
        audit.record(actor, WorkspaceAction.INVITATION_REVOKED, invitation)


def open_invitations(workspace: Workspace) -> list[Invitation]:
    return _open(workspace.invitations.usable())


def open_invitation(secret: str) -> Invitation:
    return _still_open(digest=vault.digest(secret))


def invitations_for(user: User) -> list[Invitation]:
    """Someone whose address single sign-on has verified can accept these without the link."""
    return _open(Invitation.objects.filter(email=user.email)) if user.uses_sso else []


def invitation_accept(secret: str, user: User) -> Actor:
    return invitation_redeem(open_invitation(secret), user)


@transaction.atomic
def invitation_redeem(invitation: Invitation, user: User) -> Actor:
    """For callers that have checked its link, or that it is one of `invitations_for` the user."""
    lock_workspace(invitation.workspace_id)
    invitation = _still_open(pk=invitation.pk)  # Again, now that nobody else can be using it.
    if member := find_actor(user, invitation.workspace.slug):
        return member
    if invitation.email and invitation.email != user.email:
        raise Forbidden(f"This invitation is for {invitation.email}, not {user.email}.")
    if why_barred(invitation.invited_by, invitation.workspace):
        raise Forbidden(f"This invitation works again once {invitation.invited_by} has signed in.")
    if invitation.workspace.sign_in == SignIn.SSO:  # A second factor can be added after joining.
        require_admitted(user, invitation.workspace)
    invitation.end()
    if invitation.mailed:
        address_verify(user)
    role, sender = Role(invitation.role), invitation.invited_by.email
    return member_add(user, invitation.workspace, role, invited_by=sender)


@transaction.atomic
def invitation_sign_up(secret: str, *, email: str, password: str, name: str) -> Actor:
    return invitation_accept(secret, user_create(email=email, password=password, name=name))


def _open(invitations: CredentialQuerySet) -> list[Invitation]:
    """An invitation is only as good as its sender's role is now."""
    actor_of = cache(find_actor)
    return [
        invitation
        for invitation in invitations.usable().select_related("invited_by", "workspace")
        if (sender := actor_of(invitation.invited_by, invitation.workspace.slug))
        and sender.can(right_to_grant(Role(invitation.role)))
    ]


def _still_open(**lookup: object) -> Invitation:
    if found := _open(Invitation.objects.filter(**lookup)):
        return found[0]
    raise NotFound("This invitation has expired, been used or been revoked. Ask for a new one.")
