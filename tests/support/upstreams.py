"""An MCP server on loopback that a test can change, slow down, break and restart."""

import asyncio
import inspect
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.routing import Router

from capabilities.mcps.client.offering import Offering
from capabilities.mcps.pinning import record_discovery
from capabilities.mcps.selectors import server_named
from capabilities.mcps.services import server_connect, server_save
from tests.support.server import free_port, serving


def tool(name, *, read_only=False, **more):
    hints = {"readOnlyHint": read_only, "destructiveHint": False}
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": hints, **more}


class Upstream:
    """Offers `tools`, and records `calls` as (name, arguments).

    A call returns its arguments, unless `handlers` has a function of (context, arguments) for it.
    """

    def __init__(self, tools=None, *, modern=False):
        self.tools = [tool("read", read_only=True), tool("write")] if tools is None else tools
        self.calls, self.headers, self.handlers = [], [], {}
        self.page_size, self.broken_page, self.status, self.hangs = 50, None, None, False
        self.modern, self.port = modern, free_port()
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.sse_url = f"http://127.0.0.1:{self.port}/sse"
        self._running = ExitStack()

    def start(self):
        self._running.enter_context(serving(self._application(), self.port))
        return self

    def stop(self, *_):
        self._running.close()

    __enter__, __exit__ = start, stop

    async def _list(self, context, params):
        start = int(params.cursor) if params and params.cursor else 0
        assert start // self.page_size != self.broken_page
        end = start + self.page_size
        cursor = str(end) if end < len(self.tools) else None
        return types.ListToolsResult(tools=self.tools[start:end], next_cursor=cursor)

    async def _call(self, context, params):
        arguments = params.arguments or {}
        self.calls.append((params.name, arguments))
        if params.name not in self.handlers:
            text = types.TextContent(text=f"{params.name} done")
            return types.CallToolResult(content=[text], structured_content=arguments)
        result = self.handlers[params.name](context, arguments)
        result = await result if inspect.isawaitable(result) else result
        return types.CallToolResult.model_validate(result)

    def _application(self):
        server = Server("upstream", on_list_tools=self._list, on_call_tool=self._call)
        manager, sse = StreamableHTTPSessionManager(server), SseServerTransport("/messages")
        lifespan = Router(lifespan=lambda _: manager.run())

        async def application(scope, receive, send):
            if scope["type"] == "lifespan":
                return await lifespan(scope, receive, send)
            self.headers.append(headers := Headers(scope=scope))
            while self.hangs:
                await asyncio.sleep(0.05)
            is_modern = headers.get("mcp-protocol-version", "") >= "2026"
            if status := self.status or (is_modern and not self.modern and 400):
                return await Response(status_code=status)(scope, receive, send)
            if scope["path"] == "/messages":
                return await sse.handle_post_message(scope, receive, send)
            if scope["path"] == "/sse":
                async with sse.connect_sse(scope, receive, send) as streams:
                    return await server.run(*streams, server.create_initialization_options())
            return await manager.handle_request(scope, receive, send)

        return application


def add_server(actor, config, name="hub", **more):
    server_save(actor, name=name, config=config, enabled=True, **more)
    server_connect(actor, name)
    return server_named(actor, name)


def offer(actor, name, tools, **more):
    """Adds a server with these tools, without ever connecting it."""
    server = server_save(actor, name=name, config={"url": "http://127.0.0.1:1/mcp"}, enabled=True)
    record_discovery(server, Offering(tools, **more))


STDIO = {
    "command": sys.executable,
    "args": ["-I", str(Path(__file__).with_name("stdio_server.py"))],
}


def pids_of(about):
    """Those of a living stdio server and its straggler, given its reply to `about`."""
    listing = subprocess.check_output(["ps", "-e", "-o", "ppid=,pid=,args="], text=True)
    rows = (line.split(maxsplit=2) for line in listing.splitlines())
    [pids] = [row[:2] for row in rows if row[2:] == [about["straggler"]]]
    return list(map(int, pids))


def have_ended(pids):
    """A process that has ended may linger as a zombie, where nothing reaps orphans."""
    listing = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))]
    states = subprocess.run(listing, capture_output=True, text=True).stdout.split()
    return all(state.startswith("Z") for state in states)
