"""The official MCP client, for tests that are not asynchronous."""

from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        listed = self.portal.call(partial(self.client.list_tools, cache_mode="bypass"))
        return {tool.name: tool for tool in listed.tools}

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


@contextmanager
def connected(server, token, mode="auto"):
    @asynccontextmanager
    async def client():
        headers = {"Authorization": f"Bearer {token}"}
        # Plain HTTP on loopback: loading the trust store would only slow each test.
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, verify=False, trust_env=False) as http,
            Client(streamable_http_client(f"{server}/mcp", http_client=http), mode=mode) as mcp,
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
    return httpx2.post(
        f"{server}/mcp", json=message, headers=headers, verify=False, trust_env=False, timeout=60
    )
