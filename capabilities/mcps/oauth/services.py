"""Signing in to a server and out of it. No transaction is open while a provider is contacted."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from agentsettings.common.errors import Conflict, NotFound, Refusal
from agentsettings.web.connections import stepping_aside
from agentsettings.workspaces import audit
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.mcps import trust
from capabilities.mcps.oauth import grants, protocol
from capabilities.mcps.oauth.protocol import Attempt, Credentials
from capabilities.mcps.oauth.web import Site
from capabilities.mcps.selectors import server_named
from capabilities.models import McpServer, OAuthGrant, SignIn


def sign_in_begin(
    actor: Actor, name: str, *, redirect_uri: str, document: str
) -> tuple[Attempt, str]:
    """Stores nothing. Returns the attempt, and the provider's page that the browser goes to."""
    server = _to_sign_in_to(actor, name)
    site, earlier = Site.of(server), grants.grant_for(server, actor.user.pk)
    with stepping_aside():
        more_scopes = earlier.more_scopes if earlier else ""
        return protocol.begin(site, redirect_uri, document, more_scopes, _terms(server))


def sign_in_finish(
    actor: Actor, name: str, attempt: Attempt, answer: Mapping[str, Any]
) -> McpServer:
    site = Site.of(_as_begun(actor, name, attempt))
    with stepping_aside():
        credentials = protocol.finish(site, attempt, answer)
    try:
        return _store(actor, name, attempt, credentials)
    except Refusal:
        with stepping_aside():
            protocol.revoke(site, credentials)
        raise


def sign_out(actor: Actor, name: str) -> bool:
    """Ends the grant that the actor's runs use. Returns whether its provider revoked it too."""
    server = server_named(actor, name)
    with writing(actor, _right_for(server), changes_access=False):
        if (grant := grants.grant_for(server, actor.user.pk)) is None:
            raise NotFound(f"There is no sign-in to “{server}” to end.")
        revocable = grants.take(actor, grant)
    with stepping_aside():
        return revocable is not None and protocol.revoke(*revocable)


def grants_held(change: Change) -> Iterator[Holding]:
    """One for the workspace acts as its admin at the provider, so nobody can take it over."""
    held = change.actor.workspace.oauth_grants.filter(person=change.person)
    for grant in held.select_related("server"):
        end = partial(grants.end, change.actor, held.filter(pk=grant.pk))
        if grant.for_workspace:
            fate = f"Nobody can call “{grant.server}” until another admin signs in to it."
            yield Holding(fate, end, needs=Right.MANAGE)
        else:
            yield Holding(f"The sign-in to “{grant.server}” is ended.", end)


def _store(actor: Actor, name: str, attempt: Attempt, credentials: Credentials) -> McpServer:
    with writing(actor, _right_for(server_named(actor, name)), changes_access=False):
        server = _as_begun(actor, name, attempt)
        earlier = grants.grant_for(server, actor.user.pk)
        if earlier and _client_id_of(earlier) == credentials.client_id:
            earlier.delete()  # If the account is the same too, revoking it could end the new one.
        elif earlier:
            grants.end(actor, server.oauth_grants.filter(pk=earlier.pk))
        grant = OAuthGrant.objects.create(
            workspace=actor.workspace,
            server=server,
            person=actor.user,
            for_workspace=server.sign_in == SignIn.WORKSPACE,
            ciphertext=credentials.sealed(),
            more_scopes=earlier.more_scopes if earlier else "",
        )
        grants.announce(grant, is_usable=True)
        detail = grants.whose(grant) | {"issuer": attempt.issuer, "scope": attempt.scope}
        audit.record(actor, grants.GrantAction.SIGNED_IN, server.name, detail)
    return server


def _client_id_of(grant: OAuthGrant) -> str | None:
    with suppress(Conflict):
        return Credentials.opened(grant.ciphertext).client_id
    return None


def _right_for(server: McpServer) -> Right:
    return Right.MANAGE if server.sign_in == SignIn.WORKSPACE else Right.RUN


def _to_sign_in_to(actor: Actor, name: str) -> McpServer:
    server = server_named(actor, name)
    actor.require(_right_for(server))
    if server.sign_in == SignIn.NONE:
        raise Conflict(f"“{server}” is not set up for signing in.")
    if not (server.enabled or actor.can_manage):
        raise Conflict(f"“{server}” is disabled.")
    if server.sign_in == SignIn.WORKSPACE:
        trust.require_trust_to_change(actor, server)
    if not server.enabled:  # Enabling it checks this, and the client's secret is about to be sent.
        trust.require_trust_for_secrets(actor, server)
    return server


def _as_begun(actor: Actor, name: str, attempt: Attempt) -> McpServer:
    server = _to_sign_in_to(actor, name)
    if (_terms(server), Site.of(server).url) != (attempt.terms, attempt.url):
        raise Conflict(f"Someone changed “{server}” while you were signing in. Try again.")
    return server


def _terms(server: McpServer) -> list[Any]:
    return [server.pk, *grants.terms(server.sign_in, server.config)]
