"""The results that the gateway makes itself, and masking any result on its way to the model."""

import asyncio
import json

from capabilities.mcps.client.masking import ResultMasks, is_small
from capabilities.mcps.wire import Json


class Result(dict):
    """A whole result, as opposed to the data that a built-in tool returns to have it wrapped."""


def of(*content: Json, **more: object) -> Result:
    return Result(content=list(content), **more)


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def success(data: Json) -> Result:
    return of(text(json.dumps(data, ensure_ascii=False)), structuredContent=data, isError=False)


def error(message: str) -> Result:
    """A result, not a protocol error, so that the model reads it and can act on it."""
    return of(text(message), isError=True)


def text_of(result: Json) -> str:
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")


async def masked(result: Json, masks: ResultMasks) -> Json:
    """Only a small result is searched on the event loop."""
    if is_small(result):
        return masks.applied(result)
    return await asyncio.to_thread(masks.applied, result)
