"""`${{ secrets.NAME }}`, wherever a config has text."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from capabilities.models.secret import SECRET_NAME

REFERENCE = re.compile(rf"\$\{{\{{\s*secrets\.({SECRET_NAME})\s*\}}\}}")


def reference_to(name: str) -> str:
    return f"${{{{ secrets.{name} }}}}"


def referenced_names(config: Any) -> list[str]:
    names: list[str] = []
    map_text(config, lambda text: names.extend(REFERENCE.findall(text)))
    return list(dict.fromkeys(names))


def filled_in(config: Any, values: Mapping[str, str]) -> Any:
    """One pass, so a secret's value is never read as a reference."""
    return map_text(config, lambda text: REFERENCE.sub(lambda found: values[found[1]], text))


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """The JSON value with each of its strings changed. Keys are left alone."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
