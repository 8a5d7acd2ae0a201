"""Deciding whose account it is when the identity provider vouches for someone."""

from dataclasses import dataclass, field

from django.db import transaction

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.common.text import one_line
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, actors_of, lock_deployment, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import User
from agentsettings.workspaces.services.domains import offers_to
from agentsettings.workspaces.services.factors import factor_remove
from agentsettings.workspaces.services.invitations import invitation_accept
from agentsettings.workspaces.services.sign_in import confirmation_begin

NAME_LENGTH = 100


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    email: str
    """Verified by the issuer, and in lower case."""
    name: str
    groups: list[str] | None
    """None if the provider did not say."""
    refresh_token: str = field(repr=False)
    """Empty if the provider gave none."""


@transaction.atomic
def identity_sign_in(identity: Identity) -> User:
    """A stranger gets an account only if some workspace would have them."""
    lock_deployment()
    if (user := _account_of(identity)) is None:
        user = _account_create(identity)
        if not offers_to(user):
            raise Forbidden(
                f"No workspace has invited {user} or is open to {user.domain}. "
                "Ask a workspace admin for an invitation."
            )
    confirmation_begin(user, identity.refresh_token)
    return user


@transaction.atomic
def identity_accept_invitation(identity: Identity, secret: str) -> Actor:
    lock_deployment()
    user = _account_of(identity) or _account_create(identity)
    confirmation_begin(user, identity.refresh_token)
    return invitation_accept(secret, user)


@transaction.atomic
def identity_link(identity: Identity, user: User) -> None:
    """The password goes, with its second factor and every session that it opened."""
    lock_deployment()
    if identity.email != user.email:
        raise Forbidden(f"Your provider knows you as {identity.email}, but this account is {user}.")
    if (holder := _holder_of(identity)) and holder != user:
        raise Conflict(f"That identity already signs in as {holder}.")
    user.refresh_from_db()
    if user.has_second_factor:
        factor_remove(user)
    _bind(user, identity, WorkspaceAction.SSO_LINKED)
    confirmation_begin(user, identity.refresh_token)


def _holder_of(identity: Identity) -> User | None:
    return User.objects.filter(sso_issuer=identity.issuer, sso_subject=identity.subject).first()


def _account_of(identity: Identity) -> User | None:
    namesake = User.objects.filter(email=identity.email).first()
    user = _holder_of(identity) or namesake
    if user is None:
        return None
    if not user.is_active:
        raise Forbidden("This account is deactivated. Ask whoever runs this server to restore it.")
    if user.sso_issuer is None:
        # Whoever typed this address need not own it, and would share the account from now on.
        raise Conflict(
            f"{user} already has an account with a password. Sign in with that, or reset it, "
            "and then choose “Link single sign-on” in the account menu."
        )
    if user.sso_issuer != identity.issuer:  # The server has moved to another provider.
        _bind(user, identity, WorkspaceAction.SSO_LINKED)
    elif user.sso_subject != identity.subject or (namesake and namesake != user):
        raise Conflict(
            f"{identity.email} belongs to another account here. "
            "Whoever runs this server can hand it over with `agentsettings reset-password`."
        )
    elif user.email != identity.email:
        _bind(user, identity, WorkspaceAction.ADDRESS_CHANGED)
    return user


def _account_create(identity: Identity) -> User:
    user = User(name=one_line(identity.name)[:NAME_LENGTH])
    _save_as(user, identity)
    return user


def _bind(user: User, identity: Identity, action: WorkspaceAction) -> None:
    changed = audit.changes({"email": user.email}, {"email": identity.email})
    _save_as(user, identity)
    for actor in actors_of(user):
        with writing(actor, Right.READ):
            audit.record(actor, action, user, changed)


def _save_as(user: User, identity: Identity) -> None:
    user.email, user.email_verified = identity.email, True
    user.sso_issuer, user.sso_subject = identity.issuer, identity.subject
    user.set_unusable_password()
    validate(user)
    user.save()
