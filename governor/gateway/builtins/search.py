"""Tool search: two tools that stand in for the definitions that a run is not shown up front."""

from typing import Any

from governor.gateway.sessions import Session
from profiles.policy.listing import CALL, TOOL_SEARCH

CALL_NAMES = frozenset({CALL, CALL.replace(".", "__")})


def unwrapped(session: Session, name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The call inside a well-formed `tool.call`, which is then admitted like any other."""
    if name not in CALL_NAMES or TOOL_SEARCH not in session.access.switches:
        return name, arguments
    wrapper = session.toolbox.find(name)
    if wrapper is None or wrapper.server_id or not session.reaches(wrapper):
        return name, arguments
    match {"arguments": {}} | arguments:
        case {"name": str(inner), "arguments": dict(given), **others} if inner and not others:
            return inner, given
    return name, arguments
