"""OAuth's messages. oauthlib checks them, and asks `Validator` about our clients and tokens."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpResponse, QueryDict
from oauthlib import oauth2
from oauthlib.common import Request, add_params_to_uri
from yarl import URL

from agentsettings.common import vault
from agentsettings.common.errors import Throttled
from agentsettings.common.validation import is_storable
from governor.oauth import clients, consents, documents
from governor.oauth.clients import Client, Redirect
from governor.runs.models import TokenKind

# oauthlib makes an attribute of every parameter, even `client` or `user`, so it gets only these.
PARAMETERS = {"client_id", "redirect_uri", "response_type", "state", "code_challenge"}
PARAMETERS |= {"code_challenge_method", "grant_type", "code", "code_verifier", "refresh_token"}
PARAMETERS |= {"token", "resource"}
MAX_PARAMETER_LENGTH = 2000


class InvalidTarget(oauth2.OAuth2Error):
    error = "invalid_target"


@dataclass(frozen=True)
class Asking:
    """A client's request for consent, from a known client with one of its own redirects."""

    client: Client
    redirect_uri: str
    state: str | None
    code_challenge: str
    issuer: str
    fault: oauth2.OAuth2Error | None
    """What else is wrong with it, which the client may be told."""

    @property
    def redirect(self) -> Redirect:
        return Redirect.parse(self.redirect_uri)

    def answer(self, **parameters: str) -> str:
        """The address that takes these to the client."""
        state = {"state": self.state} if self.state else {}
        return str(
            add_params_to_uri(self.redirect_uri, {**parameters, **state, "iss": self.issuer})
        )


class Validator(oauth2.RequestValidator):
    def validate_client_id(self, client_id: str, request: Request) -> bool:
        is_document = settings.CLIENT_DOCUMENTS and client_id.startswith("https://")
        request.client = (documents.published if is_document else clients.registered)(client_id)
        return True

    def validate_redirect_uri(self, client_id: str, uri: str, request: Request) -> bool:
        return bool(request.client.accepts(uri))

    def get_default_redirect_uri(self, client_id: str, request: Request) -> str | None:
        if request.presented:
            return str(request.presented.consent.redirect_uri)
        first, *others = request.client.redirect_uris
        return None if others else str(first)

    def validate_response_type(self, client_id: str, response_type: str, *_: Any) -> bool:
        return response_type == "code"

    def client_authentication_required(self, request: Request) -> bool:
        return False

    def authenticate_client_id(self, client_id: str | None, request: Request) -> bool:
        """A public client has nothing to prove. Its token must have been issued to this id."""
        request.client = Client(client_id or "")
        return bool(client_id)

    def validate_code(self, client_id: str, code: str, client: Client, request: Request) -> bool:
        return _presents(request, code, TokenKind.CODE)

    def validate_refresh_token(self, token: str, client: Client, request: Request) -> bool:
        return _presents(request, token, TokenKind.REFRESH)

    def get_code_challenge(self, code: str, request: Request) -> str:
        return str(request.presented.consent.code_challenge)

    def get_code_challenge_method(self, code: str, request: Request) -> str:
        return "S256"

    def confirm_redirect_uri(
        self, client_id: str, code: str, uri: str, client: Client, request: Request
    ) -> bool:
        return bool(uri == request.presented.consent.redirect_uri)

    def save_bearer_token(self, token: dict[str, Any], request: Request) -> None:
        access, refresh = token["access_token"], token["refresh_token"]
        if not consents.token_exchange(request.presented, access=access, refresh=refresh):
            raise oauth2.InvalidGrantError("This connection has ended. Sign in again.")

    def invalidate_authorization_code(self, *_: Any) -> None:
        """It was spent in the transaction that stored the new tokens."""

    def revoke_token(self, token: str, hint: str | None, request: Request) -> None:
        if found := consents.find_token(token, request.client_id):
            consents.consent_revoke(found.consent)

    def validate_grant_type(self, client_id: str, grant_type: str, *_: Any) -> bool:
        return grant_type in TOKENS.grant_types

    # There are no scopes: the profile says what a client may do.
    def validate_scopes(self, *_: Any) -> bool:
        return True

    def get_default_scopes(self, *_: Any) -> None:
        return None

    get_original_scopes = get_default_scopes


VALIDATOR = Validator()
CODES = oauth2.AuthorizationCodeGrant(VALIDATOR)
TOKENS = oauth2.TokenEndpoint(
    default_grant_type="authorization_code",
    grant_types={"authorization_code": CODES, "refresh_token": oauth2.RefreshTokenGrant(VALIDATOR)},
    default_token_type=oauth2.BearerToken(
        VALIDATOR,
        token_generator=lambda _: vault.new_secret(TokenKind.ACCESS),
        refresh_token_generator=lambda _: vault.new_secret(TokenKind.REFRESH),
        expires_in=int(consents.LIFETIMES[TokenKind.ACCESS].total_seconds()),
    ),
)
REVOCATION = oauth2.RevocationEndpoint(VALIDATOR)


def read_asking(query: QueryDict, issuer: str) -> Asking:
    """Raises `ValidationError` if there is no client to answer."""
    try:
        request, fault = Request(f"?{_known(query)}"), None
        request.presented = None
        CODES.validate_authorization_request(request)
        _require_pkce(request)
        _require_our_resource(query, issuer)
    except oauth2.FatalClientError as error:
        raise ValidationError(f"The client's request is not valid. {error.description}") from None
    except oauth2.OAuth2Error as error:
        fault = error
    return Asking(
        request.client, request.redirect_uri, request.state, request.code_challenge, issuer, fault
    )


def answer_token_request(form: QueryDict, issuer: str) -> HttpResponse:
    try:
        _require_our_resource(form, issuer)
        _, body, status = TOKENS.create_token_response("", body=_known(form))
    except oauth2.OAuth2Error as error:
        body, status = error.json, error.status_code
    except Throttled as refusal:
        body, status = oauth2.TemporarilyUnavailableError(str(refusal)).json, refusal.status
    return HttpResponse(body, status=status, content_type="application/json")


def answer_revocation(form: QueryDict) -> HttpResponse:
    try:
        _, body, status = REVOCATION.create_revocation_response("", body=_known(form))
    except oauth2.OAuth2Error as error:
        body, status = error.json, error.status_code
    return HttpResponse(body or "{}", status=status, content_type="application/json")


def _known(parameters: QueryDict) -> str:
    """One that is empty counts as left out."""
    known = {name: values for name, values in parameters.lists() if name in PARAMETERS}
    for name, values in known.items():
        if len(values) > 1 or len(values[0]) > MAX_PARAMETER_LENGTH:
            limit = f"Send {name} once, with at most {MAX_PARAMETER_LENGTH:,} characters."
            raise oauth2.InvalidRequestFatalError(limit)
        if not is_storable(values):
            raise oauth2.InvalidRequestFatalError(f"{name} is not text.")
    return urlencode({name: value for name, (value,) in known.items() if value})


def _presents(request: Request, secret: str, kind: TokenKind) -> bool:
    request.presented = consents.find_token(secret, request.client_id)
    return request.presented is not None and request.presented.kind == kind


def _require_pkce(request: Request) -> None:
    is_digest = re.fullmatch(r"[A-Za-z0-9_-]{43}", request.code_challenge or "")
    if request.code_challenge_method != "S256" or not is_digest:
        raise oauth2.InvalidRequestError("Send a code_challenge, with the method S256.")


def _require_our_resource(parameters: QueryDict, issuer: str) -> None:
    """A token opens /mcp here and nothing else. Clients of 2025-03-26 name no resource."""
    ours = URL(issuer) / "mcp"
    with suppress(ValueError):
        if str(URL(str(parameters.get("resource") or ours))).removesuffix("/") == str(ours):
            return
    raise InvalidTarget(f"This server issues tokens only for {ours}.")
