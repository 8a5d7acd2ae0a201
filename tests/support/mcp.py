"""The official MCP client, for tests that are not asynchronous."""

import json
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

STATELESS_VERSION = "2026-07-28"
# On loopback, loading the trust store would only slow each test.
PLAIN_HTTP = {"verify": False, "trust_env": False, "timeout": 60}


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __getattr__(self, name):
        """Any other request of the client's, such as `read_resource`."""
        method = getattr(self.client, name)
        return lambda *args, **kwargs: self.portal.call(partial(method, *args, **kwargs))

    def pages(self, kind):
        """Of "tools", "prompts", "resources" or "resource_templates"."""
        pages, cursor = [], None
        while cursor or not pages:
            page = getattr(self, f"list_{kind}")(cursor=cursor, cache_mode="bypass")
            pages.append(getattr(page, kind))
            cursor = page.next_cursor
        return pages

    def listed(self, kind):
        return [item for page in self.pages(kind) for item in page]

    def tools(self):
        return {tool.name: tool for tool in self.listed("tools")}

    def read(self, uri):
        [content] = self.read_resource(uri, cache_mode="bypass").contents
        return content

    @contextmanager
    def following(self, *uris):
        """Asks to hear of changes to the lists and to these resources, as the era does it."""
        if self.client.protocol_version == STATELESS_VERSION:
            lists = {f"{kind}_list_changed": True for kind in ("tools", "prompts", "resources")}
            listening = self.client.listen(**lists, resource_subscriptions=uris)
            with self.portal.wrap_async_context_manager(listening):
                yield
        else:
            for uri in uris:
                self.subscribe_resource(uri)
            yield
            for uri in uris:
                self.unsubscribe_resource(uri)

    def start(self, name, /, **arguments):
        """Makes the call in the background, and returns its future."""
        return self.portal.start_task_soon(self.client.call_tool, name, arguments)

    def call(self, name, /, **arguments):
        return self.start(name, **arguments).result(60)

    def result(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def refusal(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result.is_error, result
        return result.content[0].text


class Notices(list):
    """As a client's `message_handler`, it keeps the notifications that arrive."""

    def __bool__(self):
        return True  # The client takes a false handler for none.

    async def __call__(self, message):
        self.append(message)

    def of(self, method):
        return [each.params for each in self if getattr(each, "method", None) == method]


@contextmanager
def connected(server, token, mode="auto", **options):
    @asynccontextmanager
    async def client():
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, **PLAIN_HTTP) as http,
            Client(
                streamable_http_client(f"{server}/mcp", http_client=http), mode=mode, **options
            ) as mcp,
        ):
            yield mcp

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client()) as mcp:
        yield Agent(portal, mcp)


def post(server, token, message=None, **headers):
    """One raw request, for what the client would hide or never send."""
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {token}",
        **headers,
    }
    message = message or {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    return httpx2.post(f"{server}/mcp", json=message, headers=headers, **PLAIN_HTTP)


class RawClient:
    """Speaks one revision message by message, so that a test decides what is sent, and when."""

    def __init__(self, server, token, version, capabilities=None):
        self.url, self.version, self.capabilities = f"{server}/mcp", version, capabilities or {}
        self.headers = {
            "Accept": "application/json, text/event-stream",
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
        }
        if version != STATELESS_VERSION:
            self._shake_hands()

    def message(self, method, request_id=1, **params):
        if self.version == STATELESS_VERSION:
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": self.version,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
        return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}

    def request(self, method, **params):
        """The response, with its `result` or its `error`."""
        *_, response = messages_in(self.send(self.message(method, **params)))
        return response

    @contextmanager
    def exchange(self, method, **params):
        """Yields the reply's messages, once it has begun. Leaving the context hangs up."""
        with self._streamed(self.message(method, **params)) as reply:
            yield messages_in(reply)

    @contextmanager
    def unread(self, method, **params):
        """Sends the request and waits for nothing. Leaving the context hangs up."""
        message, address = self.message(method, **params), urlsplit(self.url)
        with closing(HTTPConnection(address.netloc)) as connection:
            connection.request("POST", address.path, json.dumps(message), self._headers(message))
            yield

    @contextmanager
    def changes(self):
        """Yields the messages that tell of changes, once the gateway is ready to send them."""
        if self.version == STATELESS_VERSION:
            lists = {f"{kind}ListChanged": True for kind in ("tools", "prompts", "resources")}
            with self.exchange("subscriptions/listen", notifications=lists) as messages:
                assert next(messages)["params"]["notifications"] == lists
                yield messages
        else:
            with httpx2.stream("GET", self.url, headers=self.headers, **PLAIN_HTTP) as reply:
                yield messages_in(reply)

    def notify(self, method, **params):
        assert self.send({"jsonrpc": "2.0", "method": method, "params": params}).status_code == 202

    def answer(self, request, result):
        reply = self.send({"jsonrpc": "2.0", "id": request["id"], "result": result})
        assert reply.status_code == 202

    def send(self, message):
        """Takes a message, or a body as bytes."""
        with self._streamed(message) as reply:
            reply.read()
            return reply

    def _streamed(self, message):
        body = message if isinstance(message, bytes) else json.dumps(message)
        headers = self._headers(message)
        return httpx2.stream("POST", self.url, content=body, headers=headers, **PLAIN_HTTP)

    def _headers(self, message):
        if self.version != STATELESS_VERSION:
            return self.headers
        headers = self.headers | {"MCP-Protocol-Version": self.version}
        if isinstance(message, dict):
            headers["Mcp-Method"], params = message["method"], message["params"]
            if isinstance(name := params.get("name", params.get("uri")), str):
                headers["Mcp-Name"] = name
        return headers

    def _shake_hands(self):
        greeting = {"protocolVersion": self.version, "capabilities": self.capabilities}
        about = {"name": "raw", "version": "1"}
        reply = self.send(self.message("initialize", 0, **greeting, clientInfo=about))
        [response] = messages_in(reply)
        self.greeting = response["result"]
        if session := reply.headers.get("mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session
        if self.version >= "2025-06-18":
            self.headers["MCP-Protocol-Version"] = self.version
        self.notify("notifications/initialized")


def messages_in(reply):
    """As they arrive, whether the reply is a stream of events or plain JSON."""
    if reply.headers["content-type"].startswith("text/event-stream"):
        lines = (line for line in reply.iter_lines() if line.startswith("data:"))
        yield from (json.loads(line.removeprefix("data:")) for line in lines)
    else:
        yield json.loads(reply.read())


def answering(response, answer):
    """What a stateless client adds to its request, to answer the question in this response."""
    [key], state = response["result"]["inputRequests"], response["result"]["requestState"]
    return {"inputResponses": {key: answer}, "requestState": state}
