"""What a client hears unasked: that its lists or a resource have changed, and servers' logs."""

import asyncio
import secrets
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress

from django.core.cache import cache

from agentsettings.common.errors import Refusal, Unavailable
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from capabilities.tools import Kind
from governor.gateway.methods import addresses
from governor.gateway.methods.offers import Offers
from governor.gateway.sessions import Session, Sessions
from governor.gateway.transport import mailbox
from governor.gateway.transport.exchange import Exchange, Stopped, log_level_key
from governor.gateway.transport.mailbox import Mailbox
from governor.gateway.transport.reply import notification

LISTS = {
    "tools": "toolsListChanged",
    "prompts": "promptsListChanged",
    "resources": "resourcesListChanged",
}
MAX_SUBSCRIPTIONS = 100
# Between two streams' checks, so that one change in a busy workspace does not crowd out calls.
PAUSE_SECONDS = 0.02
LOG_LEVEL_SECONDS = 24 * 3600


class Streams:
    def __init__(self, offers: Offers, sessions: Sessions, mail: Mailbox) -> None:
        self.offers, self.sessions, self.mail = offers, sessions, mail
        self._checking = asyncio.Lock()

    async def stream(self, exchange: Exchange) -> None:
        """A GET, in the handshake era. It hears of everything."""
        await exchange.reply.event(None)
        with exchange.watched():
            await self._follow(exchange, LISTS, _updates_address(exchange.message.client), {})
        await exchange.reply.end(None)

    async def subscribe(self, exchange: Exchange) -> Json:
        address = _updates_address(exchange.message.client)
        await self._subscribe(exchange, exchange.message.text("uri"), address)
        return {}

    async def unsubscribe(self, exchange: Exchange) -> Json:
        address = _updates_address(exchange.message.client)
        await self.offers.unsubscribe(exchange.session, exchange.message.text("uri"), address)
        return {}

    async def set_log_level(self, exchange: Exchange) -> Json:
        """Stored, because the client's next call may reach another worker."""
        if (level := exchange.message.text("level")) not in wire.LOG_LEVELS:
            raise RpcError(wire.INVALID_PARAMS, f"The levels are {', '.join(wire.LOG_LEVELS)}.")
        key = log_level_key(exchange.session.run.pk, exchange.message.client)
        await self.mail.database.write(cache.set, key, level, LOG_LEVEL_SECONDS)
        return {}

    async def listen(self, exchange: Exchange) -> Json:
        """`subscriptions/listen`, in the stateless era. It hears of what it names."""
        message = exchange.message
        wanted, meta = message.object("notifications"), {wire.SUBSCRIPTION_KEY: message.id}
        uris = wanted.get("resourceSubscriptions") or []
        if not exchange.reply.may_stream:
            raise RpcError(wire.INVALID_PARAMS, "Accept text/event-stream.")
        if not isinstance(uris, list) or len(uris) > MAX_SUBSCRIPTIONS:
            raise RpcError(wire.INVALID_PARAMS, f"List at most {MAX_SUBSCRIPTIONS} resources.")
        lists = [name for name, flag in LISTS.items() if wanted.get(flag) is True]
        honoured: Json = {LISTS[name]: True for name in lists}
        address = _updates_address(secrets.token_hex(16))
        async with AsyncExitStack() as subscriptions:
            for uri in map(str, uris):
                with suppress(RpcError):  # The acknowledgement leaves it out.
                    await self._subscribe(exchange, uri, address)
                    subscriptions.push_async_callback(
                        self.offers.unsubscribe, exchange.session, uri, address
                    )
                    honoured.setdefault("resourceSubscriptions", []).append(uri)
            accepted = {"notifications": honoured, "_meta": meta}
            await exchange.reply.event(
                notification("notifications/subscriptions/acknowledged", accepted)
            )
            await self._follow(exchange, lists, address, {"_meta": meta})
        return {"_meta": meta}

    async def _subscribe(self, exchange: Exchange, uri: str, address: str) -> None:
        run_id = exchange.session.run.pk

        async def pass_on() -> None:
            with suppress(Unavailable):
                await self.mail.post(run_id, address, {"uri": uri}, seconds=10)

        await self.offers.subscribe(exchange, uri, address, pass_on)

    async def _follow(
        self, exchange: Exchange, lists: Collection[str], updates_address: str, params: Json
    ) -> None:
        """Until the client leaves, the run ends or the worker stops."""
        session, run_id = exchange.session, exchange.session.run.pk
        with (
            suppress(Stopped),
            self.mail.queue(run_id, updates_address) as letters,
            self.mail.reading(run_id, mailbox.NEWS, letters.put_nowait),
            self.mail.reading(run_id, mailbox.STOPPING, letters.put_nowait),
            exchange.stoppable(),
        ):
            while letter := await letters.get():
                if letter.get("revision", session.revision) != session.revision:
                    if (now := await self._afresh(session)) is None:
                        return
                    for name in _changed(session, now, lists):
                        await exchange.reply.event(
                            notification(f"notifications/{name}/list_changed", params)
                        )
                    session = now
                if "uri" in letter and _may_read(session, letter["uri"]):
                    await exchange.reply.event(
                        notification("notifications/resources/updated", letter | params)
                    )

    async def _afresh(self, session: Session) -> Session | None:
        """None if the run may no longer connect."""
        async with self._checking:
            await asyncio.sleep(PAUSE_SECONDS)
            try:
                return await self.mail.database(self.sessions.current, session)
            except Unavailable:
                return session
            except Refusal:
                return None


def _changed(before: Session, now: Session, lists: Collection[str]) -> list[str]:
    if before.inventory is now.inventory and before.access == now.access:
        return []

    def shown(session: Session, name: str) -> list[object]:
        kinds = {"prompts": Kind.PROMPT, "resources": Kind.RESOURCES}
        tools = session.offered(kinds[name]) if name in kinds else session.listed_tools
        return [(tool.name, tool.definition) for tool in tools]

    return [name for name in lists if shown(before, name) != shown(now, name)]


def _may_read(session: Session, uri: str) -> bool:
    """The grant may have been taken away since the client subscribed."""
    with suppress(RpcError):
        return addresses.locate(session, uri)[0] in session.offered(Kind.RESOURCES)
    return False


def _updates_address(client: str) -> str:
    return f"updates {client}"
