"""A client of the gateway's OAuth: message by message, and the SDK's own."""

import hashlib
import json
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from django.test import Client
from django.utils.http import urlsafe_base64_encode
from mcp import Client as McpClient
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from governor.oauth.clients import register
from tests.support.mcp import PLAIN_HTTP, Agent
from tests.support.pages import Pages

CALLBACK = "http://127.0.0.1:8123/callback"
CLIENT_ID = register(
    json.dumps({"client_name": "Editor", "redirect_uris": [CALLBACK]}).encode()
).client_id
VERIFIER = "made-up-verifier-" * 3
CHALLENGE = urlsafe_base64_encode(hashlib.sha256(VERIFIER.encode()).digest())


def client_id_for(*redirect_uris, name="Editor"):
    metadata = {"client_name": name, "redirect_uris": redirect_uris}
    return Client().post("/oauth/register", metadata, "application/json").json()["client_id"]


def asking(**changes):
    """The consent page's path. None leaves a parameter out."""
    query = {
        "response_type": "code",
        "client_id": CLIENT_ID,
        "redirect_uri": CALLBACK,
        "state": "a b&c",
        "code_challenge": CHALLENGE,
        "code_challenge_method": "S256",
    }
    return f"/oauth/authorize?{urlencode(_given(query | changes), doseq=True)}"


def answer_in(address):
    return dict(parse_qsl(urlsplit(address).query))


def allow(actor, path=None, **typed):
    """Presses Allow, and returns what the client is told."""
    pages = Pages(actor)
    return answer_in(pages.submit(pages.client.get(path or asking()), "form", **typed)["Location"])


def send(path, /, **form):
    form = urlencode(_given({"client_id": CLIENT_ID} | form), doseq=True)
    return Client(enforce_csrf_checks=True).post(path, form, "application/x-www-form-urlencoded")


def redeem(code, **changes):
    form = {"grant_type": "authorization_code", "redirect_uri": CALLBACK, "code_verifier": VERIFIER}
    return send("/oauth/token", code=code, **form | changes).json()


def refresh(tokens, **changes):
    form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    return send("/oauth/token", **form | changes).json()


def tokens_for(actor, **typed):
    return redeem(allow(actor, **typed)["code"])


class Keychain:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@contextmanager
def signed_in(server, browse, keychain, *, callback=CALLBACK, mode="auto"):
    """The SDK's client, given only the address. `browse` answers the page that it opens."""
    answers = []

    async def open_browser(address):
        answers.append(await anyio.to_thread.run_sync(browse, address))

    async def take_answer():
        return AuthorizationCodeResult(**answers.pop())

    @asynccontextmanager
    async def client():
        metadata = OAuthClientMetadata(client_name="The SDK", redirect_uris=[callback])
        auth = OAuthClientProvider(f"{server}/mcp", metadata, keychain, open_browser, take_answer)
        async with (
            httpx2.AsyncClient(auth=auth, **PLAIN_HTTP) as http,
            McpClient(streamable_http_client(f"{server}/mcp", http_client=http), mode=mode) as mcp,
        ):
            yield mcp

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client()) as mcp:
        yield Agent(portal, mcp)


def _given(parameters):
    return {name: value for name, value in parameters.items() if value is not None}
