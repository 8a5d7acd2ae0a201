"""`agentsettings/judge`: a hook asks whether the CLI may make a call of its own.

It is admitted, held and audited as any call is. Only making it is left to the CLI.
"""

import asyncio

from agentsettings.common.autonomy import Effect
from agentsettings.common.characters import storable
from agentsettings.common.masks import mask
from agentsettings.workspaces.models.teams import MAX_TEAM_NAME
from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.gateway import results
from governor.gateway.judging import Request
from governor.gateway.methods.tools import SHARED_COMMIT_BYTES, ToolCalls
from governor.gateway.transport.exchange import Exchange
from governor.gateway.transport.messages import Message
from governor.protocol.native import Answer, Asked
from profiles.policy import Verdict, native
from profiles.policy.footprint import EDIT
from profiles.policy.rules.rule import MOST_RULES, NAME, Approver

MAX_NAME_LENGTH, MAX_VERDICT_LENGTH = 300, 1000
ASKED = {key: kind for key, kind in Asked.__annotations__.items() if key != "teams"}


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
    logged_as = paths if name == EDIT else None
    digest = message.text("digest") if "digest" in message.params else ""
    asked = _verdict_in(message.object("asked")) if "asked" in message.params else None
    if "objection" in message.params:
        asked = Verdict(Effect.DENY, storable(message.text("objection"))[:MAX_VERDICT_LENGTH])
    return Request(name, arguments, logged_as, footprint, change, can_prompt, asked, digest)


def _verdict_in(asked: Json) -> Verdict:
    teams = asked.get("teams", [])
    shape = {key: type(value) for key, value in asked.items() if key != "teams"}
    if shape != ASKED or asked["approver"] not in list(Approver) or not _are_team_names(teams):
        raise RpcError(wire.INVALID_PARAMS, "“asked” is not a verdict.")
    texts = {key: asked[key] for key in ("rule", "remedy")}
    if max(map(len, texts.values())) > MAX_VERDICT_LENGTH or not (
        asked["rule_name"] == "" or NAME.fullmatch(asked["rule_name"])
    ):
        raise RpcError(wire.INVALID_PARAMS, "“asked” has a text that no verdict has.")
    fields: Json = asked | {key: storable(text) for key, text in texts.items()}
    fields["approver"] = Approver(asked["approver"])
    fields["teams"] = tuple(map(storable, teams))
    return Verdict(Effect.ASK, **fields)


def _are_team_names(given: object) -> bool:
    return (
        isinstance(given, list)
        and len(given) <= MOST_RULES
        and all(isinstance(name, str) and len(name) <= MAX_TEAM_NAME for name in given)
    )
