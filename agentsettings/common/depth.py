"""The limit on how deeply JSON may nest. It needs no Django, since laptops apply it too."""

from typing import Any

MAX_JSON_DEPTH = 32
TOO_DEEP = f"Nested more than {MAX_JSON_DEPTH} levels deep."


def is_too_deep(value: Any, room: int = MAX_JSON_DEPTH) -> bool:
    """Only the depth limit, for a tool's arguments: they may hold a NUL and still be sent on."""
    children = value.values() if isinstance(value, dict) else value
    if not isinstance(value, dict | list) or not children:
        return False
    return room == 0 or any(is_too_deep(child, room - 1) for child in children)
