"""What a run is shown: the server's greeting, and its lists. No upstream server is contacted."""

import secrets
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import TypeVar

from capabilities.inventory import PackedDefinition
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from capabilities.tools import Kind, Tool
from governor.gateway.sessions import Session
from governor.gateway.transport import messages
from governor.gateway.transport.exchange import Exchange
from governor.gateway.transport.reply import SERVER_INFO, EncodedList
from governor.protocol.bridge import CAPABILITIES, Beside
from profiles.policy.portable import access_as_json

# Some clients read only the first page, so it is large.
PAGE_ITEMS = 1_000
PAGE_BYTES = 1024 * 1024

Item = TypeVar("Item")


async def initialize(exchange: Exchange) -> Json:
    message = exchange.message
    asked = message.text("protocolVersion")
    modes = messages.elicitation_modes(message.object("capabilities"))
    marks = "".join(messages.ELICITATION_MARKS[mode] for mode in modes)
    session_id = f"{marks}.{secrets.token_hex(16)}"
    exchange.reply.headers.append((wire.SESSION_HEADER.encode(), session_id.encode()))
    return {
        "protocolVersion": asked
        if asked in wire.HANDSHAKE_VERSIONS
        else wire.HANDSHAKE_VERSIONS[-1],
        "serverInfo": SERVER_INFO,
        **_greeting(exchange.session),
    }


async def discover(exchange: Exchange) -> Json:
    return {"supportedVersions": [wire.STATELESS_VERSION], **_greeting(exchange.session)}


async def ping(exchange: Exchange) -> Json:
    return {}


async def list_tools(exchange: Exchange) -> Json:
    return page(exchange, "tools", exchange.session.listed_tools, _name_of, _as_listed)


async def list_prompts(exchange: Exchange) -> Json:
    return page(exchange, "prompts", exchange.session.offered(Kind.PROMPT), _name_of, _as_listed)


async def list_beside(exchange: Exchange) -> Json:
    session = exchange.session
    granted = {tool.server for tool in session.listed_tools if tool.beside_agent}
    beside = Beside(
        servers={
            name: c if name in granted else None for name, c in session.servers_beside.items()
        },
        tools={tool.alias: tool.name for tool in session.tools if tool.beside_agent},
        access=access_as_json(session.access),
    )
    return dict(beside)


def page(
    exchange: Exchange,
    key: str,
    items: Sequence[Item],
    name_of: Callable[[Item], str],
    as_listed: Callable[[Item], bytes],
) -> Json:
    """`items` are sorted by name. A cursor is a name, so it keeps its place when they change."""
    cursor = exchange.message.params.get("cursor") or ""
    if not isinstance(cursor, str):
        raise RpcError(wire.INVALID_PARAMS, "“cursor” must be a string.")
    start = bisect_right(items, cursor, key=name_of)
    listed: list[bytes] = []
    size = 0
    for item in items[start : start + PAGE_ITEMS]:
        listed.append(entry := as_listed(item))
        if (size := size + len(entry)) > PAGE_BYTES:
            break
    end = start + len(listed)
    more = {"nextCursor": name_of(items[end - 1])} if end < len(items) else {}
    return {key: EncodedList(listed), **more}


def _greeting(session: Session) -> Json:
    sections = [
        f"## {each.server}\n\nIts tools are named {each.server}__*.\n\n{each.definition['text']}"
        for each in session.offered(Kind.INSTRUCTIONS)
    ]
    instructions = {"instructions": "\n\n".join(sections)} if sections else {}
    return {"capabilities": CAPABILITIES, **instructions}


def _name_of(tool: Tool) -> str:
    return tool.name


def _as_listed(tool: Tool) -> bytes:
    """Its entry in a list, as JSON. A stored definition is passed on without being parsed."""
    if isinstance(tool.definition, PackedDefinition) and tool.definition.packed != b"{}":
        return b'{"name":"%b",%b' % (tool.alias.encode(), tool.definition.packed[1:])
    return wire.encode({"name": tool.alias, **tool.definition})
