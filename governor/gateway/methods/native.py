"""`agentsettings/judge`: a hook asks whether the CLI may make a call of its own.

It is admitted, held and audited as any call is. Only making it is left to the CLI.
"""

import asyncio

from agentsettings.common.characters import storable
from agentsettings.common.masks import mask
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.gateway import results
from governor.gateway.judging import Request
from governor.gateway.methods.tools import SHARED_COMMIT_BYTES, ToolCalls
from governor.gateway.transport.exchange import Exchange
from governor.gateway.transport.messages import Message
from governor.protocol.native import Answer
from profiles.policy import native
from profiles.policy.footprint import EDIT

MAX_NAME_LENGTH = 300


async def judge(tool_calls: ToolCalls, exchange: Exchange) -> Json:
    message = exchange.message
    is_small = message.size <= SHARED_COMMIT_BYTES
    request = _read(message) if is_small else await asyncio.to_thread(_read, message)
    result = await tool_calls.call(exchange, request)
    if result["isError"]:
        return dict(Answer(effect="deny", reason=results.text_of(result)))
    return dict(result["structuredContent"])


def _read(message: Message) -> Request:
    name, arguments = message.text("tool"), message.object("arguments")
    change = message.text("change") if "change" in message.params else ""
    if not isinstance(can_prompt := message.params.get("can_prompt"), bool):
        raise RpcError(wire.INVALID_PARAMS, "“can_prompt” must be true or false.")
    if len(name) > MAX_NAME_LENGTH:
        raise RpcError(wire.INVALID_PARAMS, f"“tool” may have {MAX_NAME_LENGTH} characters.")
    name = storable(mask(name, by_name=False))  # An outside tool's is whatever its server chose.
    try:
        native.tool_named(name)
        footprint = native.footprint_from_json(message.params.get("footprint"))
    except ValueError as error:
        raise RpcError(wire.INVALID_PARAMS, str(error)) from None
    # Whatever a hook sends of an edit, only its paths are logged.
    paths: Json = {key: arguments[key] for key in ("path", "paths") if key in arguments}
    return Request(name, arguments, paths if name == EDIT else None, footprint, change, can_prompt)
