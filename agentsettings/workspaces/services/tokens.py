"""API tokens, issued on a page or through `agentsettings login`.

In a login, the terminal asks, a person answers in the browser, and the terminal collects the token.
"""

import secrets
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import NotFound, Throttled
from agentsettings.common.validation import validate
from agentsettings.workspaces import above, audit
from agentsettings.workspaces.access import Actor, Right, find_actor, require_admitted, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import (
    ApiToken,
    LoginRequest,
    Scope,
    ServiceToken,
    User,
    Workspace,
)

LAST_USED_PRECISION = timedelta(minutes=5)

LOGIN_LIFETIME = timedelta(minutes=10)
LOGIN_TOKEN_DAYS = 90
# Anyone can start a login, so the number that may wait for an answer is limited.
MOST_LOGINS_PER_ADDRESS = 10
MOST_LOGINS = 5_000
CODE_LETTERS = "BCDFGHJKMNPQRSTVWXZ"  # These spell no word, and none looks like a digit.
NO_SUCH_LOGIN = "No login is waiting for this code. Check it, or run agentsettings login again."


def visible_tokens(actor: Actor) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = actor.workspace.api_tokens.usable().select_related("user")
    return tokens if actor.can_manage else tokens.filter(user=actor.user)


def token_create(actor: Actor, *, name: str, scope: Scope, days: int) -> str:
    """Returns the secret, which cannot be recovered later."""
    secret = vault.new_secret("api")
    with writing(actor, Right.RUN):
        token = ApiToken(
            workspace=actor.workspace,
            user=actor.user,
            name=name,
            scope=scope,
            digest=vault.digest(secret),
            expires_at=timezone.now() + timedelta(days=days),
        )
        validate(token)
        token.save()
        audit.record(actor, WorkspaceAction.TOKEN_CREATED, token, {"scope": scope, "days": days})
    return secret


def token_revoke(actor: Actor, token_id: int) -> None:
    with writing(actor, Right.RUN):
        token = visible_tokens(actor).filter(pk=token_id).first()
        if token is None:
            raise NotFound("There is no such token.")
        token.end()
        audit.record(actor, WorkspaceAction.TOKEN_REVOKED, token, {"user": token.user.email})
        above.contents.end_work_of_token(actor, token)


def token_authenticate(secret: str) -> Actor | None:
    tokens = ApiToken.objects.usable().select_related("user", "workspace")
    token = tokens.filter(digest=vault.digest(secret)).first()
    if token is None:
        return None
    note_use(token)
    actor = find_actor(token.user, token.workspace.slug, Scope(token.scope))
    if actor is None:
        return None
    require_admitted(actor.user, actor.workspace)
    return replace(actor, token_id=token.pk)


def note_use(token: ApiToken | ServiceToken) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        type(token).objects.filter(pk=token.pk).update(last_used_at=now)


@dataclass(frozen=True)
class Answer:
    status: Literal["pending", "confirmed", "denied", "expired"]
    token: str | None = None
    user: str | None = None
    workspace: str | None = None


def login_start(*, machine: str, scope: Scope, address: str) -> tuple[LoginRequest, str]:
    """Returns the request, and the secret that collects its answer."""
    LoginRequest.objects.filter(expires_at__lte=timezone.now()).delete()
    waiting = _waiting_logins()
    from_address = waiting.filter(address=address)
    if from_address.count() >= MOST_LOGINS_PER_ADDRESS or waiting.count() >= MOST_LOGINS:
        raise Throttled("Too many logins are waiting for an answer. Try again in ten minutes.")
    secret = vault.new_secret("login")
    login = LoginRequest(
        code=_as_code("".join(secrets.choice(CODE_LETTERS) for _ in range(8))),
        machine=machine,
        address=address,
        scope=scope,
        digest=vault.digest(secret),
        expires_at=timezone.now() + LOGIN_LIFETIME,
    )
    validate(login)
    login.save()
    return login, secret


def waiting_login(code: str) -> LoginRequest | None:
    return _waiting_logins().filter(code=_as_code(code)).first()


def right_to_confirm(login: LoginRequest) -> Right:
    return Right.MANAGE if login.scope == Scope.ADMIN else Right.RUN


def login_confirm(actor: Actor, login: LoginRequest) -> None:
    actor.require(right_to_confirm(login))
    _answer_login(login, actor.user, actor.workspace)


def login_deny(user: User, login: LoginRequest) -> None:
    _answer_login(login, user, None)


def login_collect(secret: str) -> Answer:
    """The token is made only now, so the server never has to store it unhashed."""
    found = LoginRequest.objects.usable().filter(digest=vault.digest(secret))
    login = found.first()
    if login and login.answered_by is None:
        return Answer("pending")
    with transaction.atomic():
        if login is None or not found.update(ended_at=timezone.now()):
            return Answer("expired")
        actor = login.workspace and find_actor(login.answered_by, login.workspace.slug)
        if not (actor and actor.can(right_to_confirm(login))):
            return Answer("denied")
        token = token_create(
            actor, name=login.machine, scope=Scope(login.scope), days=LOGIN_TOKEN_DAYS
        )
    return Answer("confirmed", token, actor.user.email, actor.workspace.name)


def _answer_login(login: LoginRequest, user: User, workspace: Workspace | None) -> None:
    if not _waiting_logins().filter(pk=login.pk).update(answered_by=user, workspace=workspace):
        raise NotFound(NO_SUCH_LOGIN)


def _waiting_logins() -> QuerySet[LoginRequest]:
    logins: QuerySet[LoginRequest] = LoginRequest.objects.usable()
    return logins.filter(answered_by=None)


def _as_code(typed: str) -> str:
    letters = "".join(filter(str.isalnum, typed)).upper()
    return f"{letters[:4]}-{letters[4:]}"
