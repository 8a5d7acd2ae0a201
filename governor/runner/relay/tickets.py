"""One run's calls to servers beside the agent. The gateway admits each, and a `Child` makes it."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import mcp_types as types
from mcp.shared.exceptions import MCPError

from capabilities.mcps.client.masking import ResultMasks
from governor.protocol.relay import REPORT_FAILURE, Ticket
from governor.runner.relay.children import Child, ChildFailed

# The gateway repeats a ticket only to callers who waited for the same approval, so a few will do.
REMEMBERED_TICKETS = 100

Ask = Callable[[str, dict[str, Any]], Awaitable[types.CallToolResult]]
"""Makes a `tools/call` to the gateway, as the relay. It raises `MCPError` if that fails."""


class Tickets:
    def __init__(self, children: dict[str, Child]) -> None:
        self.children = children
        self._made: dict[int, asyncio.Task[types.CallToolResult]] = {}
        self._undelivered: dict[str, asyncio.Task[types.CallToolResult]] = {}
        """Approved calls whose result no client has had yet, by their name and arguments."""

    async def call(self, name: str, arguments: dict[str, Any], ask: Ask) -> types.CallToolResult:
        if name == REPORT_FAILURE:
            return _error(f"Unknown tool: {name}")
        identity = json.dumps([name, arguments], sort_keys=True)
        if making := self._undelivered.get(identity):
            return await self._deliver(identity, making)
        try:
            admission = await ask(name, arguments)
        except MCPError as error:
            return _error(f"{name} was not called: {error.message}")
        if admission.is_error:
            return _error(_text_of(admission))
        ticket = cast(Ticket, admission.structured_content)
        if ticket["id"] not in self._made:
            finished = [key for key, task in self._made.items() if task.done()]
            for old in finished[:-REMEMBERED_TICKETS]:
                del self._made[old]
            self._made[ticket["id"]] = asyncio.create_task(self._make(ticket, arguments, ask))
        making = self._made[ticket["id"]]
        if ticket.get("was_held"):
            self._undelivered[identity] = making
        return await self._deliver(identity, making)

    async def stop(self) -> None:
        await asyncio.gather(*(child.stop() for child in self.children.values()))

    async def _deliver(
        self, identity: str, making: asyncio.Task[types.CallToolResult]
    ) -> types.CallToolResult:
        # A client that hangs up cannot cut short a call that is already in the audit log.
        await asyncio.wait([making])
        self._undelivered.pop(identity, None)
        return making.result()

    async def _make(
        self, ticket: Ticket, arguments: dict[str, Any], ask: Ask
    ) -> types.CallToolResult:
        try:
            result = await self.children[ticket["server"]].call(ticket, arguments)
        except ChildFailed as failure:
            result = _error(f"The MCP server “{ticket['server']}” {failure}")
        if ticket.get("masks_results", True):
            result = await asyncio.to_thread(_masked, result)
        if result.is_error:
            with suppress(MCPError):  # The model needs the result even so.
                await ask(REPORT_FAILURE, {"id": ticket["id"], "error": _text_of(result)[:1000]})
        return result


def _masked(result: types.CallToolResult) -> types.CallToolResult:
    """By shape only: the workspace's secrets never come to this machine."""
    sent = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    masked = ResultMasks().applied(sent)
    return result if masked is sent else types.CallToolResult.model_validate(masked)


def _error(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))
