"""Declaring a built-in tool beside its handler."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentsettings.validation import require_schema, require_storable
from capabilities.catalogue import builtin_tools
from capabilities.tools import Tier, Tool
from governor.gateway.sessions import Session

Handler = Callable[..., dict[str, Any]]

_handlers: dict[str, Handler] = {}


def builtin(
    name: str,
    tier: Tier,
    arguments: Mapping[str, Any] | None = None,
    *,
    required: Sequence[str] = (),
    destructive: bool = False,
) -> Callable[[Handler], Handler]:
    """The handler takes the session and the arguments. The model reads its docstring."""

    def declare(handler: Handler) -> Handler:
        definition = {
            "description": inspect.getdoc(handler),
            "inputSchema": {
                "type": "object",
                "properties": arguments or {},
                "required": list(required),
                "additionalProperties": False,
            },
            "annotations": {"readOnlyHint": not tier.writes, "destructiveHint": destructive},
        }
        builtin_tools[name] = Tool(name, tier, definition, destructive)
        _handlers[name] = handler
        return handler

    return declare


def text(description: str, longest: int) -> dict[str, Any]:
    return {"type": "string", "description": description, "minLength": 1, "maxLength": longest}


def run_builtin(session: Session, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    require_storable(arguments)
    require_schema(arguments, tool.definition["inputSchema"])
    return _handlers[tool.name](session, **arguments)
