"""One server beside the agent. It starts at its first call, and again after it has died."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client import MCPMessage, SendNext, Transport
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import MCPError
from pydantic import ValidationError

from agentsettings.common.processes import tethered
from capabilities.mcps.client.mending import ENVELOPE, mended_result, mended_tool
from capabilities.mcps.placeholders import for_this_machine
from capabilities.tools import is_same
from governor.protocol.relay import Ticket
from governor.runner.checkout import checkout_around
from governor.runner.isolation import Confine

DEFAULT_TIMEOUT_SECONDS = 120
LAST_WORDS_BYTES = 400
STARTS_AFRESH = "The next call starts it afresh, without anything that it held in memory."


class ChildFailed(Exception):
    """Its message completes a sentence that begins with the server's name."""


class Child:
    def __init__(self, config: dict[str, Any], directory: Path, confine: Confine | None) -> None:
        config = for_this_machine(config, checkout_around(directory))
        command = [config["command"], *config["args"]]
        directory /= config.get("cwd", ".")
        if confine:
            # `tethered` runs outside the sandbox. From /, a relative PATH finds no agent's files.
            command, directory = confine(command, directory), Path("/")
        shell, *arguments = tethered(command)
        # The SDK adds only HOME, PATH and the like to `env`, so the child sees no token.
        self.parameters = StdioServerParameters(
            command=shell, args=arguments, env=config.get("env", {}), cwd=directory
        )
        self.timeout = config.get("timeout", DEFAULT_TIMEOUT_SECONDS)
        self._process: _Process | None = None

    async def call(self, ticket: Ticket, arguments: dict[str, Any]) -> types.CallToolResult:
        """Never sends a call twice."""
        caveat = ""
        self._process = process = self._process or _Process(self.parameters)
        try:
            async with asyncio.timeout(self.timeout):
                client = await process.client()
                pinned = mended_tool(ticket["definition"])
                # Only this call fails. If a run's word could hold a tool for review, any run
                # could switch off everyone's tools.
                if not is_same(await _definition(client, ticket["tool"]), pinned):
                    raise ChildFailed(
                        f"does not define {ticket['tool']} as it is pinned, so it was not called. "
                        "An admin can press Connect on the server's page to review the change."
                    )
                caveat = " The call may have taken effect."
                return await client.call_tool(ticket["tool"], arguments)
        except ChildFailed:
            raise
        except TimeoutError:
            raise ChildFailed(f"did not answer within {self.timeout:g} seconds.{caveat}") from None
        except ValidationError:
            raise ChildFailed(f"sent a reply that cannot be read.{caveat}") from None
        except Exception as error:
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                raise ChildFailed(f"refused the call: {error.message}") from None
            if self._process is process:  # Another call may have started its successor.
                self._process = None
            why = await process.stop() or error
            raise ChildFailed(f"stopped ({why}).{caveat} {STARTS_AFRESH}") from None

    async def stop(self) -> None:
        if self._process:
            await self._process.stop()


class _Process:
    """The SDK's client must be closed by the task that opened it, so each has a task of its own."""

    def __init__(self, parameters: StdioServerParameters) -> None:
        self._opened: asyncio.Future[Client | Exception] = asyncio.Future()
        self._lifetime = anyio.CancelScope()
        self._task = asyncio.create_task(self._live(parameters))

    async def client(self) -> Client:
        opened = await asyncio.shield(self._opened)
        if isinstance(opened, Exception):
            raise opened
        return opened

    async def stop(self) -> str:
        """Returns the last that it wrote to standard error."""
        self._lifetime.cancel()
        return await asyncio.shield(self._task)

    async def _live(self, parameters: StdioServerParameters) -> str:
        failure: Exception = ConnectionError("the run is ending")
        with tempfile.TemporaryFile("a+", errors="replace") as stderr:
            with self._lifetime:
                # An older server may exit when it is asked which revisions it speaks.
                for mode in ("auto", "legacy"):
                    try:
                        await self._serve(stdio_client(parameters, stderr), mode)
                    except Exception as error:
                        is_told = isinstance(error, OSError)
                        failure = error if is_told else ConnectionError("it said nothing")
                    if self._opened.done():
                        break
            if not self._opened.done():
                self._opened.set_result(ConnectionError(failure))
            stderr.seek(max(0, stderr.seek(0, 2) - LAST_WORDS_BYTES))
            return " ".join(stderr.read().split())

    async def _serve(self, streams: Transport, mode: str) -> None:
        async with Client(
            streams, mode=mode, middleware=[_mending], validate_tool_results=False, cache=None
        ) as client:
            self._opened.set_result(client)
            await anyio.sleep_forever()


async def tools_of(client: Client) -> list[types.Tool]:
    """Every page. A cursor that comes round again ends the list."""
    tools: list[types.Tool] = []
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors:
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        cursor = page.next_cursor or None
    return tools


async def _definition(client: Client, name: str) -> dict[str, Any] | None:
    """Asked before each call, since a server need not say that its tools have changed."""
    tool = {each.name: each for each in await tools_of(client)}.get(name)
    if tool is None:
        return None
    return tool.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"name"})


async def _mending(message: MCPMessage, send: SendNext) -> dict[str, Any]:
    """Mends replies as the gateway does. The SDK would drop a whole one over an odd field."""
    reply = await send(message)
    if message.method == "tools/list":
        named = [t for t in reply.get("tools") or [] if isinstance(t, dict) and t.get("name")]
        return reply | {"tools": [tool for tool in map(mended_tool, named) if "name" in tool]}
    if message.method == "tools/call" and reply.get("resultType", "complete") == "complete":
        return {key: reply[key] for key in ENVELOPE & reply.keys()} | mended_result(
            message.method, reply
        )
    return reply
