"""What servers offer besides tools: prompts, resources, and completion of their arguments."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from capabilities.mcps import wire
from capabilities.mcps.client.targets import NeedsCredential, UpstreamError
from capabilities.mcps.wire import Json, RpcError
from capabilities.tools import Kind, Tool
from governor.gateway import calls, results
from governor.gateway.judging import CallRefused, Request, judge_as
from governor.gateway.methods import addresses, listing
from governor.gateway.methods.tools import ToolCalls, worded
from governor.gateway.sessions import Session
from governor.gateway.transport.exchange import Exchange

REFUSED = -32003
LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates"}


class Offers:
    """Each use is decided, charged and audited as a read-tier call is."""

    def __init__(self, tool_calls: ToolCalls) -> None:
        self.tool_calls = tool_calls
        self.database, self.forwarder = tool_calls.database, tool_calls.forwarder

    async def get_prompt(self, exchange: Exchange) -> Json:
        message = exchange.message
        prompt, arguments = (
            _prompt(exchange.session, message.text("name")),
            message.object("arguments"),
        )
        params = {"name": prompt.upstream_name, "arguments": arguments}
        return await self._relay(exchange, prompt, params, arguments)

    async def list_resources(self, exchange: Exchange) -> Json:
        """As recorded, unless the run's own session or credentials can list more."""
        method, session = exchange.message.method, exchange.session
        key, lists = LISTS[method], {}
        for each in session.offered(Kind.RESOURCES):
            own = await self._own_list(session, each, method)
            lists[each.server] = (
                each.definition[key] if own is None else addresses.with_own(session, each, key, own)
            )
        field = addresses.ADDRESS_KEYS[key]
        entries = addresses.combined(lists, key)
        return listing.page(exchange, key, entries, lambda entry: entry[field], wire.encode)

    async def read_resource(self, exchange: Exchange) -> Json:
        asked = exchange.message.text("uri")
        resources, uri = addresses.locate(exchange.session, asked)
        result = await self._relay(exchange, resources, {"uri": uri}, {"uri": uri})
        for content in result.get("contents", []):
            if content.get("uri") == uri:
                content["uri"] = asked
        return result

    async def complete(self, exchange: Exchange) -> Json:
        message = exchange.message
        ref, argument = message.object("ref"), message.object("argument")
        match ref:
            case {"type": "ref/prompt", "name": str(name)}:
                subject = _prompt(exchange.session, name)
                ref = ref | {"name": subject.upstream_name}
            case {"type": "ref/resource", "uri": str(asked)}:
                subject, uri = addresses.locate(exchange.session, asked)
                ref = ref | {"uri": uri}
            case _:
                raise RpcError(wire.INVALID_PARAMS, "“ref” must name a prompt or a resource.")
        context = {"context": given} if (given := message.object("context")) else {}
        params = {"ref": ref, "argument": argument, **context}
        try:
            return await self._relay(
                exchange, subject, params, _so_far(params), {"complete": params}
            )
        except RpcError as error:
            if error.code == wire.METHOD_NOT_FOUND:  # We offer it, whether or not this server does.
                return {"completion": {"values": []}}
            raise

    async def subscribe(
        self,
        exchange: Exchange,
        asked: str,
        subscriber: str,
        on_update: Callable[[], Awaitable[None]],
    ) -> None:
        resources, uri = addresses.locate(exchange.session, asked)
        admitted = await self._admit(exchange, resources, {"uri": uri}, {"subscribe": uri})
        assert admitted.target is not None
        run, exchange.is_on_its_way = exchange.session.run, True
        with _as_rpc_errors(exchange):
            async with self.tool_calls.recording_failure(admitted, exchange):
                await self.forwarder.subscribe(admitted.target, run, uri, subscriber, on_update)

    async def unsubscribe(self, session: Session, asked: str, subscriber: str) -> None:
        resources, uri = addresses.locate(session, asked)
        assert resources.server_id is not None
        await self.forwarder.unsubscribe(resources.server_id, session.run, uri, subscriber)

    async def _own_list(self, session: Session, resources: Tool, method: str) -> list[Json] | None:
        assert resources.server_id is not None
        try:
            target = await self.database(session.target, resources.server_id)
        except UpstreamError:
            return None
        return await self.forwarder.own_list(target, session.run, method)

    async def _relay(
        self,
        exchange: Exchange,
        subject: Tool,
        params: Json,
        arguments: Json,
        logged_as: Json | None = None,
    ) -> Json:
        admitted = await self._admit(exchange, subject, arguments, logged_as)
        with _as_rpc_errors(exchange):
            async with self.tool_calls.recording_failure(admitted, exchange):
                result = await self.tool_calls.forward(
                    admitted, exchange, exchange.message.method, params
                )
        return await results.masked(result, admitted.call.masks)

    async def _admit(
        self, exchange: Exchange, subject: Tool, arguments: Json, logged_as: Json | None
    ) -> calls.Admitted:
        request = Request(subject.name, arguments, logged_as)
        call = await asyncio.to_thread(judge_as, subject, exchange.session, request)
        with _as_rpc_errors(exchange):
            return await self.database.write(calls.admit_use, call)


def _so_far(completing: Json) -> Json:
    """A completion is judged as the prompt or resource would be, with what is typed so far."""
    given = completing.get("context", {}).get("arguments")
    arguments = dict(given) if isinstance(given, dict) else {}
    arguments[str(completing["argument"].get("name"))] = completing["argument"].get("value")
    return arguments | {key: value for key, value in completing["ref"].items() if key == "uri"}


def _prompt(session: Session, name: str) -> Tool:
    if prompt := session.inventory.find(name, Kind.PROMPT):
        return prompt
    raise RpcError(wire.INVALID_PARAMS, f"Unknown prompt: {name[:200]}")


@contextmanager
def _as_rpc_errors(exchange: Exchange) -> Iterator[None]:
    """Only a tool's result can say that it is an error."""
    try:
        yield
    except (CallRefused, NeedsCredential) as refusal:
        raise RpcError(REFUSED, worded(refusal, exchange)) from None
    except UpstreamError as error:
        raise RpcError(wire.INTERNAL_ERROR, str(error)) from None
