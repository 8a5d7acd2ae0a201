"""What we say to a provider: registering, authorizing, getting tokens and revoking them."""

import json
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self
from urllib.parse import quote, urlencode, urlsplit

from agentsettings.common import masks, vault
from capabilities.mcps.client.http import basic_login
from capabilities.mcps.oauth.providers import Provider, discover, scopes_in, shown
from capabilities.mcps.oauth.web import LOOPBACK, Reply, SignInError, Site, parsed

EARLY_SECONDS = 60
HEADER_TOKEN = re.compile(r"[!-~]{1,16384}")
METHODS = ("none", "client_secret_post", "client_secret_basic")


@dataclass(frozen=True, repr=False)
class Credentials:
    """One sign-in, from its start. It is stored only encrypted."""

    url: str
    """The server's address. The tokens go to no other."""
    resource: str
    issuer: str
    token_endpoint: str
    revocation_endpoint: str
    client_id: str
    client_secret: str
    """Of a client that we registered. A given one's is read from the config each time."""
    auth_method: str
    scope: str
    access_token: str = ""
    refresh_token: str = ""
    issued_at: float = 0
    expires_at: float | None = None
    replaces_rejected: bool = False

    @property
    def is_due(self) -> bool:
        """A little early, so that a token does not expire on its way."""
        if self.expires_at is None:
            return False
        early = min(EARLY_SECONDS, (self.expires_at - self.issued_at) / 4)
        return time.time() >= self.expires_at - (early if self.refresh_token else 0)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and time.time() >= self.expires_at

    def sealed(self) -> str:
        return vault.encrypt(json.dumps(asdict(self)))

    @classmethod
    def opened(cls, ciphertext: str) -> Self:
        return cls(**json.loads(vault.decrypt(ciphertext)))


@dataclass(frozen=True, repr=False, kw_only=True)
class Attempt(Credentials):
    """A sign-in whose browser is away at the provider."""

    state: str
    verifier: str
    redirect_uri: str
    promises_iss: bool
    terms: list[Any]
    """The server's settings when it began."""


def client_metadata(redirect_uri: str) -> dict[str, Any]:
    return {
        "client_name": "Agent Settings",
        "redirect_uris": [redirect_uri],
        "application_type": "native" if urlsplit(redirect_uri).hostname in LOOPBACK else "web",
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }


def begin(
    site: Site, redirect_uri: str, document: str, more_scopes: str, terms: list[Any]
) -> tuple[Attempt, str]:
    """Returns where to send the browser. `document` is where we publish `client_metadata`."""
    provider, resource, scopes = discover(site)
    # Scopes that an admin has set are all that anyone is asked for.
    scope = " ".join(scopes_in(" ".join([*scopes, "" if "scopes" in site.given else more_scopes])))
    client_id, client_secret, auth_method = _client(site, provider, redirect_uri, document, scope)
    library = _library(client_id)
    attempt = Attempt(
        site.url,
        resource,
        provider.issuer,
        provider.token_endpoint,
        provider.revocation_endpoint,
        client_id,
        client_secret,
        auth_method,
        scope,
        state=secrets.token_urlsafe(32),
        verifier=library.create_code_verifier(64),
        redirect_uri=redirect_uri,
        promises_iss=provider.authorization_response_iss_parameter_supported,
        terms=terms,
    )
    # Only the query is taken, since oauthlib would refuse a provider on loopback.
    _, _, query = library.prepare_request_uri(
        "https://provider",
        redirect_uri=redirect_uri,
        scope=scope,
        state=attempt.state,
        code_challenge=library.create_code_challenge(attempt.verifier, "S256"),
        code_challenge_method="S256",
        resource=resource,
    ).partition("?")
    endpoint = parsed(provider.authorization_endpoint)
    return attempt, f"{endpoint}{'&' if endpoint.query_string else '?'}{query}"


def finish(site: Site, attempt: Attempt, answer: Mapping[str, Any]) -> Credentials:
    """`answer` is the query that the browser came back with."""
    if answer.get("iss", None if attempt.promises_iss else attempt.issuer) != attempt.issuer:
        raise SignInError("The answer did not come from the provider that you were sent to.")
    if "error" in answer or not answer.get("code"):
        raise SignInError(f"The provider did not sign you in: {_reason(answer) or 'no code'}.")
    body = _library(attempt.client_id).prepare_request_body(
        code=answer["code"],
        redirect_uri=attempt.redirect_uri,
        code_verifier=attempt.verifier,
        resource=attempt.resource,
        include_client_id=False,
    )
    known = Credentials(**{name: getattr(attempt, name) for name in Credentials.__match_args__})
    return _with_tokens(site, known, body)


def refresh(site: Site, old: Credentials) -> Credentials:
    library = _library(old.client_id)
    body = library.prepare_refresh_body(refresh_token=old.refresh_token, resource=old.resource)
    return _with_tokens(site, old, body)


def revoke(site: Site, credentials: Credentials) -> bool:
    """Whether the provider confirmed it. Not every provider ends one token with the other."""
    if not (endpoint := credentials.revocation_endpoint):
        return False
    tokens = {"refresh_token": credentials.refresh_token, "access_token": credentials.access_token}
    forms = [{"token": token, "token_type_hint": kind} for kind, token in tokens.items() if token]
    try:
        replies = [_post(site, credentials, endpoint, urlencode(form)) for form in forms]
    except SignInError:
        return False
    return replies[0].status == 200


def _client(
    site: Site, provider: Provider, redirect_uri: str, document: str, scope: str
) -> tuple[str, str, str]:
    """Our id there, our secret if it gave us one, and how to show them."""
    offered = [each for each in METHODS if each in provider.token_endpoint_auth_methods_supported]
    if client_id := site.given.get("client_id"):
        with_secret = next((each for each in offered if each != "none"), "client_secret_basic")
        return client_id, "", with_secret if "client_secret" in site.given else "none"
    # Registering comes first, because a provider cannot fetch our document from a private network.
    if provider.registration_endpoint:
        wanted = client_metadata(redirect_uri) | ({"scope": scope} if scope else {})
        method = wanted["token_endpoint_auth_method"] = next(iter(offered), "none")
        headers = {"content-type": "application/json"}
        reply = site.request("POST", provider.registration_endpoint, headers, json.dumps(wanted))
        client_id, secret = (_text(reply, key) for key in ("client_id", "client_secret"))
        if reply.status not in {200, 201} or not client_id:
            reason = _reason(reply.document) or f"HTTP {reply.status}"
            raise SignInError(f"The provider did not register us: {reason}. {_give(provider)}")
        method = _text(reply, "token_endpoint_auth_method") or method
        return client_id, secret, method if secret else "none"
    if provider.client_id_metadata_document_supported and document.startswith("https://"):
        return document, "", "none"
    raise SignInError(f"The provider does not let clients register. {_give(provider)}")


def _give(provider: Provider) -> str:
    return (
        "An admin can create a client there, and add it to the server's configuration: "
        f'"oauth": {{"issuer": "{shown(provider.issuer)}", "client_id": "…", "client_secret": "…"}}'
    )


def _with_tokens(site: Site, old: Credentials, body: str) -> Credentials:
    now = time.time()
    reply = _post(site, old, old.token_endpoint, body)
    token = _text(reply, "access_token")
    if reply.status != 200 or not token:
        hidden = (old.refresh_token, old.client_secret, site.given.get("client_secret", ""))
        reason = _reason(masks.mask(reply.document, hidden)) or f"HTTP {reply.status}"
        code = _text(reply, "error") or ("unnamed" if reply.status in {400, 401} else "")
        code = code if reply.status < 500 and reply.status != 429 else ""
        raise SignInError(f"The provider gave no token: {reason}.", code)
    kind = _text(reply, "token_type") or "bearer"
    if kind.lower() in {"dpop", "mac"} or not HEADER_TOKEN.fullmatch(token):
        raise SignInError("The provider's token is not a bearer token.")
    # Read leniently: by now the old refresh token may be spent, so the reply must not be lost.
    seconds = re.match(r"\d{1,12}", str(reply.document.get("expires_in")), re.ASCII)
    lifetime = int(seconds[0]) if seconds else 0
    return replace(
        old,
        access_token=token,
        refresh_token=_text(reply, "refresh_token") or old.refresh_token,
        issued_at=now,
        expires_at=now + lifetime if lifetime else None,
    )


def _post(site: Site, credentials: Credentials, address: str, body: str) -> Reply:
    headers = {"content-type": "application/x-www-form-urlencoded"}
    client, secret = {"client_id": credentials.client_id}, credentials.client_secret
    if site.given.get("issuer", "").rstrip("/") == credentials.issuer.rstrip("/"):
        secret = site.given.get("client_secret", secret)
    if credentials.auth_method == "client_secret_basic":
        headers["authorization"] = basic_login(quote(credentials.client_id, ""), quote(secret, ""))
    elif credentials.auth_method != "none":
        client["client_secret"] = secret
    return site.request("POST", address, headers, f"{body}&{urlencode(client)}")


def _library(client_id: str) -> Any:
    from oauthlib.oauth2 import WebApplicationClient  # Most workers never need it.

    return WebApplicationClient(client_id)


def _text(reply: Reply, key: str) -> str:
    value = reply.document.get(key)
    return value if isinstance(value, str) and value.isascii() and value.isprintable() else ""


def _reason(said: Mapping[str, Any]) -> str:
    return shown(said.get("error_description") or said.get("error") or "")
