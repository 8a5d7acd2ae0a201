"""Finding `${{ secrets.NAME }}` and `${{ personal.NAME }}` in a config, and filling them in."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from agentsettings.common import vault
from capabilities.models import Secret
from capabilities.models.secret import SECRET_NAME

REFERENCE = re.compile(rf"\$\{{\{{\s*secrets\.({SECRET_NAME})\s*\}}\}}")
PERSONAL = re.compile(rf"\$\{{\{{\s*personal\.({SECRET_NAME})\s*\}}\}}")
EITHER = re.compile(f"{REFERENCE.pattern}|{PERSONAL.pattern}")


def reference_to(name: str, among: str = "secrets") -> str:
    return f"${{{{ {among}.{name} }}}}"


def referenced_names(config: Any, pattern: re.Pattern[str] = REFERENCE) -> list[str]:
    names = (name for text in texts_in(config) for name in pattern.findall(text))
    return list(dict.fromkeys(names))


def personal_names(config: Any) -> list[str]:
    return referenced_names(config, PERSONAL)


def secret_values(workspace_id: int, names: Collection[str]) -> dict[str, str]:
    """Decrypted, for a config and never to be shown. A name with no secret is left out."""
    secrets = Secret.objects.filter(workspace_id=workspace_id, name__in=names)
    return {secret.name: vault.decrypt(secret.ciphertext) for secret in secrets}


def filled_in(config: Any, values: Mapping[str, str], own: Mapping[str, str] | None = None) -> Any:
    """Replaces in one pass, so that a secret's value is never read as another reference.

    Without a person's `own` values, personal references stay as they are.
    """

    def value_of(found: re.Match[str]) -> str:
        if found[1]:
            return values[found[1]]
        return found[0] if own is None else own[found[2]]

    return map_text(config, lambda text: EITHER.sub(value_of, text))


def texts_in(value: Any) -> list[str]:
    """Every string in the JSON value, apart from keys."""
    texts: list[str] = []
    map_text(value, texts.append)
    return texts


def map_text(value: Any, change: Callable[[str], Any]) -> Any:
    """The JSON value with each of its strings changed. Keys are left alone."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
