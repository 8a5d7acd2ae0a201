from allauth.account.utils import user_pk_to_url_str
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from agentsettings.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Right, actors_of, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import LoginRequest, User
from agentsettings.workspaces.services.holdings import Change, end_all, holdings


def reset_path(user: User) -> str:
    """It stops working once the person signs in or their password changes."""
    arguments = [user_pk_to_url_str(user), default_token_generator.make_token(user)]
    return reverse("account_reset_password_from_key", args=arguments)


def reset_path_for(email: str) -> str:
    user = User.objects.filter(email=email.strip().lower()).first()
    if user is None:
        raise NotFound(f"Nobody has an account as {email}.")
    if not user.is_active:
        raise Conflict(f"The account {user} is deactivated.")
    return reset_path(user)


@transaction.atomic
def password_reset(user: User, password: str, *, after_break_in: bool = False) -> None:
    """The link came by mail or from the operator, so it also proves whose address this is."""
    user.email_verified = True
    user.sso_issuer = user.sso_subject = None
    user.save(update_fields=["email_verified", "sso_issuer", "sso_subject"])
    _replace(user, password, WorkspaceAction.PASSWORD_RESET, after_break_in)


@transaction.atomic
def password_change(user: User, password: str, *, after_break_in: bool = False) -> None:
    _replace(user, password, WorkspaceAction.PASSWORD_CHANGED, after_break_in)


def _replace(user: User, password: str, action: WorkspaceAction, after_break_in: bool) -> None:
    """Every other way into the account ends. After a break-in, so does all that it set up."""
    user.set_password(password)
    user.save(update_fields=["password"])
    for actor in actors_of(user):
        with writing(actor, Right.RUN):
            audit.record(actor, action, user, {"after_break_in": after_break_in})
            held = holdings(Change(actor, user, "Its person set a new password."))
            end_all(each for each in held if each.is_personal or after_break_in)
    LoginRequest.objects.usable().filter(answered_by=user).update(ended_at=timezone.now())
