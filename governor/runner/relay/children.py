"""One server beside the agent. It starts at its first call, and again after it has died."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.shared.exceptions import MCPError

from agentsettings.common.processes import tethered
from capabilities.mcps.placeholders import for_this_machine
from capabilities.tools import is_same
from governor.protocol.relay import Ticket
from governor.runner.checkout import checkout_around
from governor.runner.isolation import Confine

DEFAULT_TIMEOUT_SECONDS = 120
LAST_WORDS_BYTES = 400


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
        try:
            async with asyncio.timeout(self.timeout):
                client = await self._client()
                if not is_same(await _definition(client, ticket["tool"]), ticket["definition"]):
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
        except Exception as error:
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                raise ChildFailed(f"refused the call: {error.message}") from None
            why = await self.stop() or error
            raise ChildFailed(f"stopped ({why}).{caveat}") from None

    async def stop(self) -> str:
        """Returns the last that it wrote to standard error."""
        process, self._process = self._process, None
        return await process.stop() if process else ""

    async def _client(self) -> Client:
        self._process = process = self._process or _Process(self.parameters)
        opened = await asyncio.shield(process.opened)
        if isinstance(opened, Exception):
            raise opened
        return opened


class _Process:
    """The SDK's client must be closed by the task that opened it, so each has a task of its own."""

    def __init__(self, parameters: StdioServerParameters) -> None:
        self.opened: asyncio.Future[Client | Exception] = asyncio.Future()
        self._lifetime = anyio.CancelScope()
        self._task = asyncio.create_task(self._live(parameters))

    async def stop(self) -> str:
        self._lifetime.cancel()
        return await asyncio.shield(self._task)

    async def _live(self, parameters: StdioServerParameters) -> str:
        failure: Exception = ConnectionError("the run is ending")
        with tempfile.TemporaryFile("a+", errors="replace") as stderr:
            try:
                with self._lifetime:
                    streams = stdio_client(parameters, stderr)
                    async with Client(streams, validate_tool_results=False, cache=None) as client:
                        self.opened.set_result(client)
                        await anyio.sleep_forever()
            except Exception as error:
                failure = (
                    error if isinstance(error, OSError) else ConnectionError("it said nothing")
                )
            if not self.opened.done():
                self.opened.set_result(ConnectionError(failure))
            stderr.seek(max(0, stderr.seek(0, 2) - LAST_WORDS_BYTES))
            return " ".join(stderr.read().split())


async def _definition(client: Client, name: str) -> dict[str, Any] | None:
    """Asked before each call, since a server need not say that its tools have changed."""
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            if tool.name == name:
                return tool.model_dump(
                    mode="json", by_alias=True, exclude_none=True, exclude={"name"}
                )
        if not (cursor := page.next_cursor):
            return None
