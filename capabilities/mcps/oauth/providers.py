"""Finding a server's provider: the authorization server that issues its tokens."""

import re
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from yarl import URL

from agentsettings.common.characters import storable
from capabilities.mcps.client.http import LISTENING, POSTING, challenge_in
from capabilities.mcps.oauth.web import SignInError, Site, parsed

PING = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
SCOPE = re.compile(r"[!#-\[\]-~]{1,200}")
MAX_SCOPES = 50

Document = TypeVar("Document", bound="Metadata")


class Metadata(BaseModel):
    model_config = ConfigDict(defer_build=True)

    scopes_supported: list[str] = []


class Resource(Metadata):
    """What a server says of itself (RFC 9728)."""

    resource: str
    authorization_servers: list[str]


class Provider(Metadata):
    """What a provider says of itself (RFC 8414)."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str = ""
    revocation_endpoint: str = ""
    code_challenge_methods_supported: list[str] = []
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]
    authorization_response_iss_parameter_supported: bool = False
    client_id_metadata_document_supported: bool = False


def discover(site: Site) -> tuple[Provider, str, list[str]]:
    """The provider, the server's name there (its `resource`), and the scopes to ask for."""
    if site.is_sse:
        refusal = site.request("GET", site.url, LISTENING)
    else:
        refusal = site.request("POST", site.url, POSTING, PING)
    challenge = challenge_in(refusal.challenge) if refusal.status == 401 else {}
    resource = _resource(site, challenge.get("resource_metadata"))
    provider = _provider(site, _issuer(site, resource))

    asked = site.given.get("scopes") or challenge.get("scope")
    scopes = scopes_in(asked or " ".join(resource.scopes_supported))
    # Asked for alone, it would replace the provider's default scopes.
    if scopes and "offline_access" in provider.scopes_supported:
        scopes.append("offline_access")
    return provider, resource.resource, scopes


def scopes_in(text: str) -> list[str]:
    return [scope for scope in dict.fromkeys(text.split()) if SCOPE.fullmatch(scope)][:MAX_SCOPES]


def shown(text: Any) -> str:
    """Another server's words, made fit for a message."""
    return storable(" ".join(str(text).split())[:200]).rstrip(".")


def _resource(site: Site, named: str | None) -> Resource:
    url = parsed(site.url).with_query(None)
    known = [_well_known(each, "oauth-protected-resource") for each in (url, url.origin())]
    found = _first(site, Resource, [named] if named else known)
    if found is None and named:
        raise SignInError("The server names a document about its sign-in that cannot be read.")
    if found is None:  # Before the 2025-06-18 revision, a server was its own provider.
        issuer = site.given.get("issuer", str(url.origin()))
        return Resource(resource=str(url), authorization_servers=[issuer])
    # Otherwise a server could have us fetch, and then send it, a token for another server.
    claimed = parsed(found.resource)
    is_within = f"{url.path}/".startswith(f"{claimed.path.rstrip('/')}/")
    if not (_origin(claimed) == _origin(url) and is_within):
        raise SignInError(f"The server asks for a token for another one, {shown(claimed)}.")
    return found


def _issuer(site: Site, resource: Resource) -> str:
    """A client that an admin gave is never shown to another provider than its own."""
    if not (listed := resource.authorization_servers):
        raise SignInError("The server names no provider to sign in with.")
    given = site.given.get("issuer")
    if given and given.rstrip("/") not in [issuer.rstrip("/") for issuer in listed]:
        raise SignInError(
            f"The server's provider is {shown(listed[0])}, which is not its configured “issuer”."
        )
    return given or listed[0]


def _provider(site: Site, issuer: str) -> Provider:
    url = parsed(issuer)
    known = [
        _well_known(url, "oauth-authorization-server"),
        _well_known(url, "openid-configuration"),
        f"{str(url).rstrip('/')}/.well-known/openid-configuration",
    ]
    if (provider := _first(site, Provider, known)) is None:
        raise SignInError(f"{url.host} does not say how to sign in by OAuth.")
    if provider.issuer.rstrip("/") != issuer.rstrip("/"):
        raise SignInError(f"{url.host} claims to be another provider, {shown(provider.issuer)}.")
    if "S256" not in provider.code_challenge_methods_supported:
        raise SignInError(f"{url.host} does not offer PKCE with S256, which MCP requires.")
    # Each request checks its address again. This spares a person a sign-in that cannot end well.
    for address in (provider.authorization_endpoint, provider.token_endpoint):
        site.checked(address)
    return provider


def _first(site: Site, kind: type[Document], addresses: list[str]) -> Document | None:
    for address in dict.fromkeys(addresses):
        reply = site.request("GET", address)
        if reply.status >= 500:
            raise SignInError(f"{parsed(address).host} failed: HTTP {reply.status}.")
        stated = {key: value for key, value in reply.document.items() if value is not None}
        try:
            if reply.status == 200:
                return kind.model_validate(stated)
        except ValidationError:
            continue
    return None


def _well_known(url: URL, name: str) -> str:
    return f"{url.origin()}/.well-known/{name}{url.raw_path.rstrip('/')}"


def _origin(url: URL) -> tuple[str, str, int | None]:
    return url.scheme, (url.host or "").lower(), url.port
