"""Real servers bend the schema, and a strict client drops a whole reply over one odd field.

These functions make what a server sent readable in every revision, and keep all that it meant.
They never look inside a text or a structured result, so a large one costs no more than a small one.
They are pure, so that the launcher's relay can run them too.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from capabilities.mcps import wire
from capabilities.mcps.wire import Json

# Returns a field's value as it should be, or None to leave the field out.
Mender = Callable[[Any], Any]

ENVELOPE = frozenset({"resultType", "ttlMs", "cacheScope"})
MAX_COMPLETIONS = 100
TRUE_WORDS = frozenset({"true", "t", "yes", "y", "on", "1"})
FALSE_WORDS = frozenset({"false", "f", "no", "n", "off", "0"})


def mended_tool(tool: Mapping[str, Any]) -> Json:
    """Only the fields that the protocol defines are kept, since they are what is pinned."""
    return {"inputSchema": {"type": "object"}} | _TOOL(dict(tool))


def mended_prompt(prompt: Json) -> Json:
    return _PROMPT(prompt)


def mended_resource(resource: Json) -> Json:
    """A resource, a template or a link. One without a name is named by its address."""
    return {"name": resource.get("uri") or resource.get("uriTemplate")} | _RESOURCE(resource)


def mended_result(method: str, sent: Any, *, promises_structure: bool = False) -> Json:
    """Without the stateless envelope, which belongs to one hop."""
    if not isinstance(sent, dict):
        sent = {"content": sent} if method == "tools/call" else {}
    result: Json = {key: value for key, value in sent.items() if key not in ENVELOPE}
    if meta := own_meta(result.pop("_meta", None)):
        result["_meta"] = meta
    match method:
        case "tools/call":
            return _call_result(result, promises_structure)
        case "prompts/get":
            return {"messages": []} | _PROMPT_RESULT(result)
        case "resources/read":
            return result | {"contents": _list_of(_contents)(result.get("contents")) or []}
        case "completion/complete":
            completion: Json = {"values": []}
            completion |= _COMPLETION(_object(result.get("completion")) or {})
            if len(values := completion["values"]) > MAX_COMPLETIONS:
                completion |= {"values": values[:MAX_COMPLETIONS], "hasMore": True}
            return result | {"completion": completion}
    return result


def mended_notice(method: str, params: Json) -> Json:
    """Progress, or a log line."""
    if method == wire.PROGRESS:
        return {"progress": 0} | _PROGRESS(params)
    return {"level": "info", "data": params.get("message", "")} | _LOG(params)


def own_meta(meta: Any) -> Json:
    """A `_meta` without the keys that the protocol keeps for one hop."""
    if not isinstance(meta, dict):
        return {}
    return {key: value for key, value in meta.items() if not key.startswith(wire.RESERVED)}


def text_block(value: Any) -> Json:
    return {"type": "text", "text": _as_text(value)}


def _call_result(result: Json, promises_structure: bool) -> Json:
    content, structured = result.pop("content", None), result.pop("structuredContent", None)
    if (is_error := result.pop("isError", None)) is not None:
        flag = _flag(is_error)
        result["isError"] = bool(is_error) if flag is None else flag
    if content is None:  # Many clients show a model nothing but the content.
        rest = {key: value for key, value in result.items() if key not in {"_meta", "isError"}}
        said = (rest or None) if structured is None else structured
        content = [] if said is None else [text_block(said)]
    blocks = result["content"] = _list_of(_block)(content)
    if structured is None and promises_structure and len(blocks) == 1:
        structured = _object(_parsed(blocks[0].get("text")))
    if structured is not None:
        is_object = isinstance(structured, dict)
        result["structuredContent"] = structured if is_object else {"result": structured}
    return result


def _block(block: Any) -> Json | None:
    """One that no client could read becomes text, so the model still sees what it holds."""
    if not isinstance(block, dict):
        return None if block is None else text_block(block)
    match block:
        case {"type": "text", "text": text} if len(block) == 2 and isinstance(text, str):
            return block
        case {"type": "text", "text": text}:
            return _BLOCK(block) | text_block("" if text is None else text)
        case {"type": "image" | "audio", "data": str(), "mimeType": str()}:
            return _BLOCK(block)
        case {"type": "resource_link", "uri": str()}:
            return mended_resource(block)
        case {"type": "resource", "resource": {"uri": str()} as resource}:
            return _BLOCK(block) | {"resource": _contents(resource)}
        case {"text": str(text)} if len(block) == 1:
            return text_block(text)
    return text_block(block)


def _contents(contents: Any) -> Json | None:
    if not isinstance(contents, dict):
        return None if contents is None else {"uri": "", "text": _as_text(contents)}
    mended = {"uri": ""} | _CONTENTS(contents)
    return mended if "text" in mended or "blob" in mended else mended | {"text": ""}


def _messages(messages: Any) -> list[Json]:
    """A message holds one block, so one that holds several becomes several."""
    mended = []
    for each in _list_of(lambda message: message)(messages) or []:
        message = each if isinstance(each, dict) and "content" in each else {"content": each}
        role = "assistant" if message.get("role") == "assistant" else "user"
        blocks = _list_of(_block)(message["content"]) or []
        mended += [message | {"role": role, "content": block} for block in blocks]
    return mended


def _input_schema(schema: Any) -> Json:
    """Arguments are always an object, whatever the schema says or leaves unsaid."""
    schema = _object(_parsed(schema) if isinstance(schema, str) else schema)
    return _SCHEMA(schema or {}) | {"type": "object"}


def _output_schema(schema: Any) -> Json | None:
    """Before 2026-07-28 it can only describe an object. Clients do without any other."""
    return _SCHEMA(schema) if isinstance(schema, dict) and schema.get("type") == "object" else None


def _properties(properties: Any) -> Json | None:
    if not isinstance(properties, dict):
        return None
    return {
        name: each if isinstance(each, dict | bool) else {} for name, each in properties.items()
    }


def _fields(menders: Mapping[str, Mender], *, only: bool = False) -> Callable[[Json], Json]:
    """Mends an object's fields. Those that have no mender pass, unless `only`."""

    def mend(value: Json) -> Json:
        mended = {}
        for key, item in value.items():
            if key not in menders:
                if not only:
                    mended[key] = item
            elif (item := menders[key](item)) is not None:
                mended[key] = item
        return mended

    return mend


def _object_of(menders: Mapping[str, Mender], *, only: bool = False, needs: str = "") -> Mender:
    """It is left out if it is no object, or lacks the field that it `needs`."""
    fields = _fields(menders, only=only)

    def mend(value: Any) -> Json | None:
        mended = fields(value) if isinstance(value, dict) else None
        return None if mended is None or (needs and needs not in mended) else mended

    return mend


def _list_of(mender: Mender) -> Mender:
    """A lone item stands for a list of one."""

    def mend(value: Any) -> list[Any] | None:
        if value is None:
            return None
        items = map(mender, value if isinstance(value, list) else [value])
        return [item for item in items if item is not None]

    return mend


def _one_of(*choices: str) -> Mender:
    return lambda value: value if value in choices else None


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _object(value: Any) -> Json | None:
    return value if isinstance(value, dict) else None


def _flag(value: Any) -> bool | None:
    word = str(value).lower() if isinstance(value, str | int) else None
    return True if word in TRUE_WORDS else False if word in FALSE_WORDS else None


def _number(value: Any) -> float | None:
    value = _parsed(value) if isinstance(value, str) else value
    return value if type(value) in {int, float} else None


def _whole(value: Any) -> int | None:
    return None if (number := _number(value)) is None else int(number)


def _priority(value: Any) -> float | None:
    return None if (number := _number(value)) is None else min(max(number, 0), 1)


def _parsed(text: Any) -> Any:
    with suppress(ValueError, RecursionError):
        return wire.decode(wire.whole_characters(text)) if isinstance(text, str) else None
    return None


_ICON = {
    "src": _text,
    "mimeType": _text,
    "sizes": _list_of(_text),
    "theme": _one_of("light", "dark"),
}
_DESCRIBED: dict[str, Mender] = {
    "name": _text,
    "title": _text,
    "description": _as_text,
    "icons": _list_of(_object_of(_ICON, only=True, needs="src")),
    "_meta": _object,
}
_HINTS = dict.fromkeys(
    ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), _flag
)
_AUDIENCE = _list_of(_one_of("user", "assistant"))
_ANNOTATIONS = _object_of({"audience": _AUDIENCE, "priority": _priority, "lastModified": _text})
_SCHEMA = _fields({"$schema": _text, "properties": _properties, "required": _list_of(_text)})
_TOOL = _fields(
    {
        **_DESCRIBED,
        "inputSchema": _input_schema,
        "outputSchema": _output_schema,
        "annotations": _object_of({"title": _text, **_HINTS}, only=True),
        "execution": _object_of(
            {"taskSupport": _one_of("forbidden", "optional", "required")}, only=True
        ),
    },
    only=True,
)
_ARGUMENT = _object_of({**_DESCRIBED, "required": _flag}, needs="name")
_PROMPT = _fields({**_DESCRIBED, "arguments": _list_of(_ARGUMENT)})
_RESOURCE = _fields({**_DESCRIBED, "mimeType": _text, "size": _whole, "annotations": _ANNOTATIONS})
_BLOCK = _fields({"annotations": _ANNOTATIONS, "_meta": _object})
_CONTENTS = _fields(
    {"uri": _text, "mimeType": _text, "text": _as_text, "blob": _text, "_meta": _object}
)
_PROMPT_RESULT = _fields({"description": _as_text, "messages": _messages})
_COMPLETION = _fields({"values": _list_of(_as_text), "total": _whole, "hasMore": _flag})
_PROGRESS = _fields({"progress": _number, "total": _number, "message": _as_text, "_meta": _object})
_LOG = _fields({"level": _one_of(*wire.LOG_LEVELS), "logger": _text, "_meta": _object})
