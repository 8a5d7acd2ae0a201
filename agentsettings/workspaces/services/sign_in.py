"""What a workspace requires at sign-in, and the identity provider's word on each person.

`why_barred` in `access.py` puts the two together. Someone who is barred keeps all that they hold,
and it works again as soon as they meet the requirement.
"""

from copy import copy
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import (
    Actor,
    Right,
    actors_of,
    begin_change,
    members_of,
    why_barred,
    writing,
)
from agentsettings.workspaces.models import RefreshToken, SignIn, User, Workspace

CONFIRM_EVERY = timedelta(minutes=15)
# Who the audit log names, where no member did it.
OPERATOR, PROVIDER = "server command", "single sign-on"


class SignInAction(audit.Action):
    REQUIRED = "sign_in.required", "changed the sign-in requirement of"
    SUSPENDED = "sign_in.suspended", "suspended"
    CONFIRMED = "sign_in.confirmed", "confirmed"


def barred_under(workspace: Workspace, requirement: SignIn) -> dict[User, str]:
    """The members who would not meet it, and what each lacks."""
    proposed = copy(workspace)
    proposed.sign_in = requirement
    return {user: lack for user in members_of(workspace) if (lack := why_barred(user, proposed))}


def why_not_require(actor: Actor, requirement: SignIn) -> str:
    if requirement is SignIn.SSO and not settings.OIDC_ISSUER:
        return "Single sign-on is not set up on this server."
    if lack := barred_under(actor.workspace, requirement).get(actor.user):
        return f"This would lock you out, because your account {lack}."
    return ""


def sign_in_require(actor: Actor, requirement: SignIn) -> None:
    with writing(actor, Right.OWN):
        if reason := why_not_require(actor, requirement):
            raise Conflict(reason)
        _set_requirement(actor.workspace, requirement, actor.user.email)


@transaction.atomic
def sign_in_allow_passwords(slug: str) -> Workspace:
    """The operator's way back in. Anyone can add a second factor, so that stays required."""
    workspace = Workspace.objects.filter(slug=slug).first()
    if workspace is None or not begin_change(workspace.pk):
        raise NotFound(f"No workspace has the slug “{slug}”. It follows /w/ in its address.")
    workspace.refresh_from_db()
    if workspace.sign_in != SignIn.SSO:
        raise Conflict(f"{workspace} allows passwords already.")
    _set_requirement(workspace, SignIn.SECOND_FACTOR, OPERATOR)
    return workspace


def confirmation_begin(user: User, refresh_token: str) -> None:
    """They have just signed in. Call this and the next two with the deployment locked."""
    confirmation_renew(user)
    # A new row, so that an answer about the old token, which may be on its way, is ignored.
    RefreshToken.objects.filter(user=user).delete()
    if refresh_token:
        due_at = timezone.now() + CONFIRM_EVERY
        RefreshToken.objects.create(
            user=user, ciphertext=vault.encrypt(refresh_token), due_at=due_at
        )


def confirmation_renew(user: User) -> None:
    """Unless they were suspended, this raises no revision, and so costs the gateways nothing."""
    was_suspended = user.confirmed_until is None
    user.confirmed_until = timezone.now() + timedelta(hours=settings.OIDC_CONFIRMED_HOURS)
    user.save(update_fields=["confirmed_until"])
    if was_suspended:
        _announce(user, SignInAction.CONFIRMED, {})


def confirmation_end(user: User, *, is_refused: bool) -> None:
    """Either the provider has refused to confirm them, or its last word has run out."""
    user.confirmed_until = None
    reason = "The provider refused to confirm them." if is_refused else "No confirmation in time."
    if _announce(user, SignInAction.SUSPENDED, {"reason": reason}) and is_refused:
        user.set_unusable_password()  # A new one, which signs out every browser.
    user.save(update_fields=["confirmed_until", "password"])
    if is_refused:
        RefreshToken.objects.filter(user=user).delete()


def _announce(user: User, action: SignInAction, detail: dict[str, str]) -> bool:
    """In each of their workspaces that requires single sign-on. False if there is none."""
    strict = [each.workspace for each in actors_of(user) if each.workspace.sign_in == SignIn.SSO]
    for workspace in strict:
        if begin_change(workspace.pk):
            audit.record_in(workspace, PROVIDER, action, user, detail)
    return bool(strict)


def _set_requirement(workspace: Workspace, requirement: SignIn, by: str) -> None:
    workspace.refresh_from_db(fields=["sign_in"])
    if changed := audit.assign(workspace, {"sign_in": requirement.value}):
        workspace.save(update_fields=["sign_in"])
        audit.record_in(workspace, by, SignInAction.REQUIRED, workspace, changed)
