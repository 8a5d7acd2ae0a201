"""Tool results that the gateway itself produces."""

import json
from collections.abc import Sequence
from typing import Any

import mcp_types as types

from agentsettings.common.masks import mask


def success(data: dict[str, Any]) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=data)


def error(message: str) -> types.CallToolResult:
    """A result, not a protocol error, so that the model reads it and can act on it."""
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))


def masked(result: types.CallToolResult, secrets: Sequence[str]) -> types.CallToolResult:
    sent = result.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return types.CallToolResult.model_validate(mask(sent, secrets, by_name=False))
