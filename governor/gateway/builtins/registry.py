"""Declaring a built-in tool beside its handler."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from agentsettings.common.validation import require_schema, require_storable
from capabilities.inventory import builtin_tools
from capabilities.tools import Tier, Tool
from governor.gateway import results
from governor.gateway.database import Database
from governor.gateway.sessions import Session

Handler = TypeVar("Handler", bound=Callable[..., Any])
Classify = Callable[[Session, Tool, dict[str, Any]], Tool]

_handlers: dict[str, Callable[..., Any]] = {}
_classifiers: dict[str, Classify] = {}


def builtin(
    name: str,
    tier: Tier,
    arguments: Mapping[str, Any] | None = None,
    *,
    required: Sequence[str] = (),
    destructive: bool = False,
    needs: str = "",
    named_only: bool = False,
    also_in: tuple[Tier, ...] = (),
    classify: Classify | None = None,
) -> Callable[[Handler], Handler]:
    """Declares a tool. The handler's docstring is the description that the model reads.

    The handler takes the session and the arguments, and returns a dict or a whole `Result`.
    A slow handler is `async`, so that it holds no thread, and takes a `Database` first.
    Give `classify` if the policy should treat some calls differently, as when `script.run` takes
    the tier of its script. It is given the arguments before they are validated.
    """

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
        builtin_tools[name] = Tool(
            name, tier, definition, destructive, needs=needs, also_in=also_in, named_only=named_only
        )
        _handlers[name] = handler
        if classify:
            _classifiers[name] = classify
        return handler

    return declare


def text(description: str, longest: int) -> dict[str, Any]:
    return {"type": "string", "description": description, "minLength": 1, "maxLength": longest}


def as_called(session: Session, tool: Tool, arguments: dict[str, Any]) -> Tool:
    """The tool as the policy should judge it for these arguments."""
    classify = _classifiers.get(tool.name)
    return classify(session, tool, arguments) if classify else tool


def runs_on_a_thread(tool: Tool) -> bool:
    """Such a call cannot be stopped once it has begun."""
    return tool.server_id is None and not inspect.iscoroutinefunction(_handlers[tool.name])


def require_valid(tool: Tool, arguments: dict[str, Any]) -> None:
    """An upstream server checks its own tools' arguments."""
    if tool.server_id is None:
        require_storable(arguments)
        require_schema(arguments, tool.definition["inputSchema"])


async def run_builtin(
    database: Database, session: Session, tool: Tool, arguments: dict[str, Any]
) -> results.Result:
    require_valid(tool, arguments)
    handler = _handlers[tool.name]
    if runs_on_a_thread(tool):
        data = await database(lambda: handler(session, **arguments))
    else:
        data = await handler(database, session, **arguments)
    return data if isinstance(data, results.Result) else results.success(data)
