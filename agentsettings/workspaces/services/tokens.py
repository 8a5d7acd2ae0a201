from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.errors import NotFound
from agentsettings.validation import validate
from agentsettings.workspaces import audit, bearer
from agentsettings.workspaces.access import Actor, Right, find_actor, writing
from agentsettings.workspaces.audit import WorkspaceAction
from agentsettings.workspaces.models import ApiToken, Scope

LAST_USED_PRECISION = timedelta(minutes=5)

# Runs are an upper layer, which registers here to end those that a token launched.
on_revoked: list[Callable[[Actor, ApiToken], None]] = []


def visible_tokens(actor: Actor) -> QuerySet[ApiToken]:
    tokens: QuerySet[ApiToken] = actor.workspace.api_tokens.usable().select_related("user")
    return tokens if actor.can_manage else tokens.filter(user=actor.user)


def token_create(actor: Actor, *, name: str, scope: Scope, days: int) -> str:
    """Returns the secret, which cannot be recovered later."""
    secret = bearer.new_secret("api")
    with writing(actor, Right.RUN):
        token = ApiToken(
            workspace=actor.workspace,
            user=actor.user,
            name=name,
            scope=scope,
            digest=bearer.digest(secret),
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
        for end_its_work in on_revoked:
            end_its_work(actor, token)


def token_authenticate(secret: str) -> Actor | None:
    tokens = ApiToken.objects.usable().select_related("user", "workspace")
    token = tokens.filter(digest=bearer.digest(secret)).first()
    if token is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    actor = find_actor(token.user, token.workspace.slug, Scope(token.scope))
    return actor and replace(actor, token_id=token.pk)
