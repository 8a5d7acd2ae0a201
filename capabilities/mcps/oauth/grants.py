"""Finding grants, and the ways in which they end."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, begin_change, lock_workspace
from agentsettings.workspaces.models import Workspace
from capabilities.mcps.config import Config
from capabilities.mcps.oauth import protocol
from capabilities.mcps.oauth.protocol import Credentials
from capabilities.mcps.oauth.web import Site
from capabilities.mcps.personal import credentials_changed
from capabilities.models import Health, McpServer, OAuthGrant, SignIn

NOBODY_SIGNED_IN = "An admin must sign in to it for the workspace."
REFUSAL_SHOWN_FOR = timedelta(days=1)

# What revoking a grant needs. None if a key or a secret is missing.
Revocable = tuple[Site, Credentials] | None


class GrantAction(audit.Action):
    SIGNED_IN = "mcp.signed_in", "signed in to MCP server"
    SIGNED_OUT = "mcp.signed_out", "ended a sign-in to MCP server"
    LAPSED = "mcp.sign_in_lapsed", "lost a sign-in to MCP server"


@dataclass(frozen=True)
class SignInSummary:
    """All that pages and the API may know of the grant that a person's runs would use."""

    server: McpServer
    grant: OAuthGrant | None
    can_change: bool

    @cached_property
    def problem(self) -> str:
        """Why its person should sign in again. Empty if the grant works, or there is none."""
        if self.grant is None:
            return ""
        try:
            url, credentials = Site.of(self.server).url, Credentials.opened(self.grant.ciphertext)
        except Conflict:
            return "A key or a secret that the sign-in needs is missing."
        if credentials.url != url:
            return "The server's address has changed since the sign-in."
        if credentials.has_expired and not credentials.refresh_token:
            return "The sign-in has expired."
        if self.grant.refused_at and timezone.now() - self.grant.refused_at < REFUSAL_SHOWN_FOR:
            return "The server or its provider has asked for a new sign-in."
        return ""


def grant_for(server: McpServer, person_id: int | None) -> OAuthGrant | None:
    """The one that this person's runs use."""
    if server.sign_in == SignIn.WORKSPACE:
        return server.oauth_grants.filter(for_workspace=True).first()
    return server.oauth_grants.filter(for_workspace=False, person_id=person_id or 0).first()


def sign_ins_of(actor: Actor, **lookup: Any) -> list[SignInSummary]:
    servers = McpServer.objects.filter(workspace=actor.workspace, **lookup)
    usable = actor.workspace.oauth_grants.filter(Q(person=actor.user) | Q(for_workspace=True))
    by_server = {each.server_id: each for each in usable.select_related("person")}
    return [
        SignInSummary(
            each, by_server.get(each.pk), actor.can_manage or each.sign_in == SignIn.PERSON
        )
        for each in servers.exclude(sign_in=SignIn.NONE)
    ]


def terms(sign_in: str, config: Config) -> list[Any]:
    """People agreed to these settings, so a change of any of them ends the server's grants."""
    return [sign_in, config.get("url"), config.get("oauth", {}) | {"client_secret": None}]


def end(actor: Actor, grants: QuerySet[OAuthGrant]) -> None:
    """Call it while `writing`. Their providers are told afterwards, in the background."""
    _revoke_later([take(actor, grant) for grant in grants.select_related("server", "person")])


def end_all_in(workspace: Workspace) -> None:
    """It is being deleted."""
    _revoke_later([_revocable(grant) for grant in workspace.oauth_grants.select_related("server")])
    workspace.oauth_grants.all().delete()


def take(actor: Actor, grant: OAuthGrant) -> Revocable:
    audit.record(actor, GrantAction.SIGNED_OUT, grant.server.name, whose(grant))
    _delete(grant)
    return _revocable(grant)


def lapse(grant: OAuthGrant, leased: QuerySet[OAuthGrant], reason: str) -> bool:
    """Its provider will not renew it. False if another worker has taken over the lease."""
    with transaction.atomic():
        lock_workspace(grant.workspace_id)
        if not leased.exists():
            return False
        detail = whose(grant) | {"reason": reason}
        audit.record_in(grant.workspace, "gateway", GrantAction.LAPSED, grant.server.name, detail)
        _delete(grant)
    return True


def announce(grant: OAuthGrant, *, is_usable: bool) -> None:
    """Gateways take up the change at their next call. Only a shared grant bears on health."""
    if not grant.for_workspace:
        credentials_changed(grant.person_id)
        return
    begin_change(grant.workspace_id)
    health, detail = (Health.UNKNOWN, "") if is_usable else (Health.NEEDS_SIGN_IN, NOBODY_SIGNED_IN)
    McpServer.objects.filter(pk=grant.server_id).update(health=health, health_detail=detail)


def whose(grant: OAuthGrant) -> dict[str, Any]:
    return {"person": grant.person.email, "for_workspace": grant.for_workspace}


def _delete(grant: OAuthGrant) -> None:
    grant.delete()
    announce(grant, is_usable=False)


def _revocable(grant: OAuthGrant) -> Revocable:
    with suppress(Conflict):
        return Site.of(grant.server), Credentials.opened(grant.ciphertext)
    return None


def _revoke_later(ended: list[Revocable]) -> None:
    """Not as a queued task, whose row would keep the tokens."""

    def revoke() -> None:
        for site, credentials in filter(None, ended):
            protocol.revoke(site, credentials)

    if ended:
        transaction.on_commit(threading.Thread(target=revoke, daemon=True).start)
