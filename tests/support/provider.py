"""An MCP server that wants OAuth, and its provider: the MCP SDK's own, on loopback."""

import asyncio
import secrets
import time
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp_types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse

from tests.support.mcp import PLAIN_HTTP
from tests.support.server import free_port, serving

LOGIN = '<form><input name="account" aria-label="Account"><button>Allow</button></form>'
RESOURCE = "/.well-known/oauth-protected-resource/mcp"
METADATA = "/.well-known/oauth-authorization-server"


class Provider:
    """A refresh token works once. `replies` overrides a path, and `held` ones wait."""

    def __init__(self):
        self.port = free_port()
        self.issuer = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.issuer}/mcp"
        self.clients, self.logins, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}
        self.replies, self.held, self.lifetime = {}, set(), 3600
        self.requests, self.forms, self.issued, self.written, self.rejected = [], [], [], [], []
        self.gives_refresh_tokens = True
        self._running = ExitStack()

    def __enter__(self):
        self._running.enter_context(serving(self._application(), self.port))
        return self

    def __exit__(self, *_):
        self.held.clear()
        self._running.close()

    @property
    def refreshes(self):
        return sum(form.get("grant_type") == "refresh_token" for form in self.forms)

    def change(self, path, **values):
        """Alters one of its well-known documents."""
        document = httpx2.get(self.issuer + path, **PLAIN_HTTP).json()
        self.replies[path] = JSONResponse(document | values)

    def allow(self, url, account):
        """Signs in as a browser would. Returns the address that it is sent back to."""
        login = httpx2.get(url, **PLAIN_HTTP).headers["location"]
        return httpx2.get(login, params={"account": account}, **PLAIN_HTTP).headers["location"]

    def forget(self, account):
        for tokens in (self.access, self.refresh):
            for token in [each for each in tokens.values() if each.subject == account]:
                del tokens[token.token]

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.logins[key := secrets.token_hex(8)] = client, params
        return f"{self.issuer}/login/{key}"

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return self._issue(self.codes.pop(code.code))

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return self._issue(self.refresh.pop(token.token))

    async def load_access_token(self, token):
        if token not in self.access:
            self.rejected.append(token)
        return self.access.get(token)

    async def revoke_token(self, token):
        (self.access if isinstance(token, AccessToken) else self.refresh).pop(token.token)

    def _issue(self, grant):
        about = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.issued += [access := secrets.token_hex(12), refresh := secrets.token_hex(12)]
        self.access[access] = AccessToken(token=access, **about)
        if not self.gives_refresh_tokens:
            return OAuthToken(access_token=access, expires_in=self.lifetime)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)

    async def _login(self, request):
        if "account" not in request.query_params:
            return HTMLResponse(LOGIN)
        client, params = self.logins.pop(request.path_params["key"])
        code = secrets.token_hex(16)
        self.codes[code] = AuthorizationCode(
            **params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []},
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 300,
            subject=request.query_params["account"],
        )
        answer = {"code": code, "state": params.state, "iss": self.issuer}
        return RedirectResponse(construct_redirect_uri(str(params.redirect_uri), **answer))

    def _application(self):
        auth = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["notes"],
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("notes", auth=auth, auth_server_provider=self, log_level="ERROR")
        server.custom_route("/login/{key}", ["GET"])(self._login)

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def who() -> dict[str, str]:
            return {"account": get_access_token().subject, "token": get_access_token().token}

        @server.tool(annotations=ToolAnnotations(destructive_hint=False))
        def write() -> dict[str, str]:
            self.written.append(get_access_token().subject)
            return {}

        real = server.streamable_http_app()

        async def application(scope, receive, send):
            if scope["type"] != "http":
                return await real(scope, receive, send)
            self.requests.append(path := scope["path"])
            if path == "/token":
                body = await Request(scope, receive).body()
                self.forms.append(dict(parse_qsl(body.decode())))

                async def receive():
                    return {"type": "http.request", "body": body}

            while path in self.held:
                await asyncio.sleep(0.01)
            return await self.replies.get(path, real)(scope, receive, send)

        return application


def leave_for(pages, name="notes"):
    """Presses Sign in. Returns the provider's address, or None if that was refused."""
    return pages.post("mcp_sign_in", name).get("Refresh", "").partition("url=")[2] or None


def come_back(pages, url):
    return pages.client.get(urlsplit(url)._replace(scheme="", netloc="").geturl(), follow=True)


def sign_in(pages, provider, account):
    return come_back(pages, provider.allow(leave_for(pages), account))
