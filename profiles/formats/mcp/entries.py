"""One server's entry, in any client's spelling, as this product's config."""

import json
import re
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.text import one_line
from capabilities.mcps.config import MAX_TIMEOUT, Config, clean_config
from capabilities.references import map_text
from profiles.formats.mcp.variables import Variables, secret_for, without_placeholder
from profiles.formats.reading import Skipped

TRANSPORTS = {"stdio": "stdio", "sse": "sse", "http": "http", "streamablehttp": "http"}

Keys = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    config: Config
    description: str
    uses_checkout: bool
    excluded_tools: list[str]
    notes: list[str]


def translate(name: str, entry: Any) -> Entry:
    """Each step takes its keys out, so those that remain are the ones not carried over."""
    if not isinstance(entry, dict):
        raise ValidationError("A server must be an object, with a command or a url.")
    keys = {key: value for key, value in entry.items() if value is not None}
    _refuse_to_widen(keys)
    transport = _transport(keys)
    config = _stdio(keys) if keys.get("command") else _remote(name, keys, transport)
    variables = Variables()
    config = clean_config(map_text(config | _timeout(keys), variables.translate))
    description = one_line(_text("description", keys.pop("description", "")))
    excluded = [
        tool
        for key in ("excludeTools", "disabled_tools", "disabledTools")
        for tool in _list(keys, key)
    ]

    notes = []
    if variables.lost_defaults:
        notes.append(f"Not carried over: the default of {', '.join(variables.lost_defaults)}.")
    if left := [key for key in keys if key not in {"enabled", "disabled"} and key[:1] != "_"]:
        notes.append(f"Not carried over: {', '.join(left)}.")
    return Entry(config, description, variables.uses_checkout, sorted(set(excluded)), notes)


def _refuse_to_widen(keys: Keys) -> None:
    for key in ("includeTools", "enabled_tools"):
        if key in keys:
            raise Skipped(
                f"{key} allows only [{', '.join(_list(keys, key))}], and a server added here "
                "offers all its tools. Import it without that key, then switch the others off."
            )


def _transport(keys: Keys) -> str | None:
    if not (written := _text("type", keys.pop("type", ""))):
        return None
    if transport := TRANSPORTS.get(re.sub(r"[-_ ]", "", written.lower())):
        return transport
    raise ValidationError("type must be stdio, http or sse.")


def _stdio(keys: Keys) -> Config:
    command, args = _text("command", keys.pop("command")).strip(), _list(keys, "args")
    if re.fullmatch(r"[\w.-]+ [^\"']+", command):  # Cursor takes a whole command line.
        command, *inline = command.split()
        args = inline + args
    env = {name: without_placeholder(name, value) for name, value in _map(keys, "env").items()}
    inherited = keys.pop("env_vars", [])
    for variable in inherited if isinstance(inherited, list) else [inherited]:
        name = _text("env_vars", variable.get("name") if isinstance(variable, dict) else variable)
        env.setdefault(name, secret_for(name))
    cwd = _text("cwd", keys.pop("cwd", ""))
    return {"command": command} | _present(args=args, env=env, cwd=cwd)


def _remote(server: str, keys: Keys, transport: str | None) -> Config:
    key = next((key for key in ("httpUrl", "url", "serverUrl") if key in keys), None)
    if key is None:
        raise ValidationError("The server has neither a command nor a url.")
    url = _text(key, keys.pop(key)).strip()
    headers = {
        name: without_placeholder(f"{server}_{name}", value)
        for name, value in (_map(keys, "headers") | _map(keys, "http_headers")).items()
    }
    headers |= {name: secret_for(v) for name, v in _map(keys, "env_http_headers").items()}
    if variable := _text("bearer_token_env_var", keys.pop("bearer_token_env_var", "")):
        headers["Authorization"] = f"Bearer {secret_for(variable)}"
    # Clients that need no `type` try both transports. Only the address can tell us without asking.
    looks_like_sse = key != "httpUrl" and re.search(r"/sse/?(\?|$)", url)
    is_sse = transport == "sse" or (transport is None and looks_like_sse)
    return {"url": url} | _present(headers=headers, type="sse" if is_sse else None)


def _timeout(keys: Keys) -> Config:
    for key, per_second in [("tool_timeout_sec", 1), ("timeout", 1000)]:
        if type(keys.get(key)) in {int, float} and keys[key] >= per_second:
            return {"timeout": min(keys.pop(key), MAX_TIMEOUT * per_second) / per_second}
    return {}


def _present(**values: Any) -> Config:
    return {key: value for key, value in values.items() if value}


def _text(key: str, value: Any) -> str:
    """People leave the quotes off a port or a flag."""
    if not isinstance(value, str | int | float):
        raise ValidationError(f"{key} must hold only text.")
    return value if isinstance(value, str) else json.dumps(value)


def _list(keys: Keys, key: str) -> list[str]:
    if not isinstance(values := keys.pop(key, []), list):
        raise ValidationError(f"{key} must be a list.")
    return [_text(key, value) for value in values]


def _map(keys: Keys, key: str) -> dict[str, str]:
    if not isinstance(values := keys.pop(key, {}), dict):
        raise ValidationError(f"{key} must be an object.")
    return {name: _text(key, value) for name, value in values.items() if value is not None}
