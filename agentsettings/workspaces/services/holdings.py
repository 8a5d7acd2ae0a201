"""What works in a person's name, and so must end when their role or their password does.

A dialog lists the same holdings that its service then ends, so the two cannot differ.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from django.db.models import QuerySet

from agentsettings.workspaces import above, audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import ROLE_RIGHTS, Actor, Right, right_to_grant
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import ApiToken, Invitation, Role, ScimToken, Scope
from agentsettings.workspaces.services.service_tokens import end_service_token, seen_by
from agentsettings.workspaces.services.tokens import token_revoke


class ScimTokenAction(audit.Action):
    REVOKED = "scim.token_revoked", "revoked the SCIM token of"


def holdings(change: Change) -> list[Holding]:
    credentials = [*_tokens(change), *_invitations(change), *_scim_token(change)]
    return [*credentials, *above.contents.held_by(change)]


def exposed(change: Change) -> list[Holding]:
    """What an intruder could have set up: also service tokens, which outlive a role."""
    issued = [
        Holding(
            f"The service token “{token}” is revoked.",
            partial(end_service_token, change.actor, token),
        )
        for token in seen_by(change.actor, change.person)
    ]
    return [*holdings(change), *issued]


def lost_as(role: Role, change: Change) -> list[Holding]:
    """What the person holds, and could not create with this role."""
    lost = [each for each in holdings(change) if each.needs > ROLE_RIGHTS[role]]
    return [*_admin_scopes(change), *lost] if role is Role.MEMBER else lost


def end_all(ending: Iterable[Holding], *, take_over: bool = False) -> None:
    """Call it while `writing`."""
    for each in ending:
        if take_over and each.take_over:
            each.take_over()
        else:
            each.end()


def _tokens(change: Change) -> Iterator[Holding]:
    for token in _tokens_of(change):
        revoke = partial(token_revoke, change.actor, token.pk)
        fate = f"The API token “{token}” is revoked, and the runs that it launched are cancelled."
        yield Holding(fate, revoke, is_personal=True)


def _admin_scopes(change: Change) -> Iterator[Holding]:
    for token in _tokens_of(change).filter(scope=Scope.ADMIN):
        narrow = partial(_narrow, change.actor, token)
        yield Holding(f"The API token “{token}” drops to run scope.", narrow)


def _tokens_of(change: Change) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = change.actor.workspace.api_tokens.usable()
    return tokens.filter(user=change.person)


def _narrow(actor: Actor, token: ApiToken) -> None:
    changed = audit.assign(token, {"scope": Scope.RUN})
    token.save(update_fields=["scope"])
    audit.record(actor, WorkspaceAction.TOKEN_NARROWED, token, changed)


def _scim_token(change: Change) -> Iterator[Holding]:
    """Whoever has seen it could list themselves, and so come back."""
    for token in ScimToken.objects.filter(
        workspace=change.actor.workspace, issued_by=change.person
    ):
        fate = "The SCIM token is revoked, so no leaver is removed until an owner issues another."
        yield Holding(fate, partial(_revoke_scim_token, change.actor, token), Right.OWN)


def _revoke_scim_token(actor: Actor, token: ScimToken) -> None:
    token.delete()
    audit.record(actor, ScimTokenAction.REVOKED, actor.workspace)


def _invitations(change: Change) -> Iterator[Holding]:
    for invitation in change.actor.workspace.invitations.usable().filter(invited_by=change.person):
        yield Holding(
            f"The invitation for {invitation} is revoked.",
            partial(_revoke_invitation, change.actor, invitation),
            needs=right_to_grant(Role(invitation.role)),
            is_personal=True,
        )


def _revoke_invitation(actor: Actor, invitation: Invitation) -> None:
    invitation.end()
    audit.record(actor, WorkspaceAction.INVITATION_REVOKED, invitation)
