"""`${{ secrets.NAME }}` in a config, and the values that fill it in. Nobody is shown those."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from agentsettings.common import vault
from capabilities.models import Secret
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


def secret_values(workspace_id: int, names: Collection[str]) -> dict[str, str]:
    """Of those names that exist."""
    secrets = Secret.objects.filter(workspace_id=workspace_id, name__in=names)
    return {secret.name: vault.decrypt(secret.ciphertext) for secret in secrets}
