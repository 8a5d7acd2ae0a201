"""Servers beside the agent. Each starts at its first call, and ends with the client."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mcp_types as types
from mcp.shared.exceptions import MCPError

from capabilities.mcps.wire import Json
from governor.protocol.bridge import Beside
from governor.protocol.relay import REPORT_FAILURE
from governor.runner.everyday.bridge.gateway import Refused, Trip
from governor.runner.everyday.bridge.whereabouts import Whereabouts
from governor.runner.everyday.withholding import withheld_arguments
from governor.runner.relay import consent
from governor.runner.relay.children import Child
from governor.runner.relay.tickets import Tickets
from profiles.policy.portable import access_from_json

UNCONFIRMED = (
    "The server {server} would run on this machine, and its command is not confirmed: {command}\n"
    "Only the person can confirm it. Ask them to run `agentsettings doctor` in a terminal, in "
    "{directory}, and then call again."
)
# Each held call keeps a thread.
MAX_WAITING = 100
# An error often quotes the file that it is about.
FAILED = "It failed. What it said stays on the person's machine."

Post = Callable[[str, Json], Json]
"""From the server that we run and the params of a `tools/call`, to the gateway's outcome."""


class Neighbours:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._children: dict[str, dict[str, Child]] = {}
        """By directory, then by server."""
        self._configs: dict[tuple[str, str], Json] = {}
        self._tickets: dict[str, Tickets] = {}
        """By the run's token."""
        self._threads = ThreadPoolExecutor(MAX_WAITING)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def call(
        self, where: Whereabouts, beside: Beside, tool: str, arguments: Json, post: Post, trip: Trip
    ) -> Json:
        server = tool.partition(".")[0]
        config = beside["servers"].get(server)
        if config and not consent.is_confirmed(config, self.home):
            command = consent.spelled_out(config)
            raise Refused(
                UNCONFIRMED.format(server=server, command=command, directory=where.directory)
            )
        try:
            shown = withheld_arguments(tool, arguments, access_from_json(beside["access"]).rules)
        except ValueError as error:
            raise Refused(str(error)) from None

        async def ask(name: str, given: Json) -> types.CallToolResult:
            sent = given | {"error": FAILED} if name == REPORT_FAILURE else shown
            # With no confirmed command, we must not get a ticket.
            running, params = server if config else "", {"name": name, "arguments": sent}
            outcome = await self._loop.run_in_executor(self._threads, post, running, params)
            if error := outcome.get("error"):
                raise MCPError(error["code"], error["message"])
            return types.CallToolResult.model_validate(outcome["result"])

        async def make() -> types.CallToolResult:
            children = self._children.setdefault(where.directory, {})
            if config and self._configs.get((where.directory, server)) != config:
                outdated = children.get(server)
                children[server] = Child(config, Path(where.directory), None)
                self._configs[where.directory, server] = config
                if outdated:
                    await outdated.stop()
            tickets = self._tickets.setdefault(where.token, Tickets(children))
            return await tickets.call(tool, arguments, ask)

        making = asyncio.run_coroutine_threadsafe(make(), self._loop)
        trip.on_cancel = making.cancel
        return making.result().model_dump(mode="json", by_alias=True, exclude_none=True)

    def stop(self) -> None:
        for tickets in self._tickets.copy().values():
            asyncio.run_coroutine_threadsafe(tickets.stop(), self._loop).result()
