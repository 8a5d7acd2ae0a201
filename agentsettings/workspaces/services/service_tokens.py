"""Tokens that belong to a workspace and to no person, with which CI keeps its configuration.

There is no account behind one, so nothing that finds, mails or signs in people can come upon it.
Only a route that says `Token(..., services=True)` accepts it.
"""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.errors import NotFound
from agentsettings.common.validation import validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.models import Role, Scope, ServiceToken, User
from agentsettings.workspaces.services.tokens import note_use

KIND = "service"
NOBODY = 0
"""No account has this id, so a search by it finds nothing and a foreign key refuses it."""


class ServiceTokenAction(audit.Action):
    ISSUED = "service_token.issued", "issued service token"
    REVOKED = "service_token.revoked", "revoked service token"


def service_tokens(actor: Actor) -> QuerySet[ServiceToken]:
    tokens: QuerySet[ServiceToken] = actor.workspace.service_tokens.usable()
    return tokens.select_related("issued_by")


def seen_by(actor: Actor, person: User) -> QuerySet[ServiceToken]:
    return service_tokens(actor).filter(issued_by=person)


def service_token_issue(
    actor: Actor, *, name: str, scope: Scope, days: int, host_trusted: bool = False
) -> str:
    """Returns the secret, which cannot be recovered later."""
    actor.require_person("issue tokens")
    if host_trusted:
        actor.require_host_trust("the token would borrow it")
    secret = vault.new_secret(KIND)
    with writing(actor, Right.MANAGE, changes_access=False):
        token = ServiceToken(
            workspace=actor.workspace,
            name=name,
            scope=scope,
            host_trusted=host_trusted,
            issued_by=actor.user,
            digest=vault.digest(secret),
            expires_at=timezone.now() + timedelta(days=days),
        )
        validate(token)
        # The log knows it by its name alone.
        if service_tokens(actor).filter(name__iexact=name).exists():
            raise ValidationError({"name": f"A service token is already called “{name}”."})
        token.save()
        detail = {"scope": scope, "days": days, "host_trusted": host_trusted}
        audit.record(actor, ServiceTokenAction.ISSUED, token, detail)
    return secret


def service_token_revoke(actor: Actor, token_id: int) -> None:
    with writing(actor, Right.MANAGE, changes_access=False):
        if (token := service_tokens(actor).filter(pk=token_id).first()) is None:
            raise NotFound("There is no such service token.")
        end_service_token(actor, token)


def end_service_token(actor: Actor, token: ServiceToken) -> None:
    """Call it while `writing`."""
    token.end()
    audit.record(actor, ServiceTokenAction.REVOKED, token)


def is_service_secret(secret: str) -> bool:
    return secret.startswith(f"as_{KIND}_")


def service_authenticate(secret: str) -> Actor | None:
    tokens = ServiceToken.objects.usable().select_related("workspace")
    if (token := tokens.filter(digest=vault.digest(secret)).first()) is None:
        return None
    note_use(token)
    stand_in = User(pk=NOBODY, email=f"service token “{token}”", is_active=False)
    stand_in.has_host_trust = token.has_host_trust
    scope = Scope(token.scope)
    return Actor(stand_in, token.workspace, Role.ADMIN, scope, service_token_id=token.pk)
