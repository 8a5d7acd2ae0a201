from collections.abc import Callable

from allauth.account.utils import user_pk_to_url_str
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from agentsettings.errors import Conflict, NotFound
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, actors_of, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import LoginRequest, User
from agentsettings.workspaces.services.tokens import token_revoke

# Upper layers register here to end the person's other credentials in a workspace.
on_reset: list[Callable[[Actor], None]] = []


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
def password_reset(user: User, password: str) -> None:
    """Someone else may have held the account, so every other way into it ends."""
    user.set_password(password)
    user.sso_issuer = user.sso_subject = None
    user.save(update_fields=["password", "sso_issuer", "sso_subject"])
    for actor in actors_of(user):
        with writing(actor, Right.RUN):
            audit.record(actor, WorkspaceAction.PASSWORD_RESET, user)
            for token in user.api_tokens.usable().filter(workspace=actor.workspace):
                token_revoke(actor, token.pk)
            for shut_out in on_reset:
                shut_out(actor)
    LoginRequest.objects.usable().filter(answered_by=user).update(ended_at=timezone.now())
