"""One server's entry, in any client's spelling, as this product's config."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from capabilities.mcps.config import MAX_TIMEOUT, Config, clean_config
from capabilities.secrets.references import map_text, texts_in
from profiles.formats.mcp.variables import Variables, secret_for
from profiles.formats.notes import Cosmetic, mentioning, naming

RELATIVE_PATH = re.compile(r"(^|=)\.\.?([/\\]|$)")
SCRIPT = re.compile(r"[\w.][\w./\\-]*\.(py|[cm]?[jt]s|sh|rb|php|jar|dll|csproj|go)")
PACKAGE_COMMANDS = {"npx", "bunx", "uvx", "docker", "podman"}

TRANSPORTS = {
    **dict.fromkeys(["stdio", "local"], "stdio"),
    **dict.fromkeys(["http", "streamablehttp", "streamable"], "http"),
    "sse": "sse",
    "remote": None,  # OpenCode tries both.
}
ADDRESS_KEYS = ("httpUrl", "http_url", "url", "serverUrl")
OFFERED_KEYS = ("includeTools", "include_tools", "enabled_tools", "tools", "allowed")
EXCLUDED_KEYS = ("excludeTools", "exclude_tools", "disabled_tools", "disabledTools")
APPROVAL_KEY = "default_tools_approval_mode"
# These say only how a client shows or starts the server.
CLIENTS_OWN_KEYS = {
    *("name", "title", "gallery", "version", "source", "icon", "note", "comment", "required"),
    *("category", "tags", "complexity", "dev"),
    *("startup_timeout_sec", "startup_timeout_ms", "supports_parallel_tool_calls", "alwaysLoad"),
}
# A child process has these without being told.
INHERITED = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}
# `timeout` is in milliseconds, except in Cline and Roo Code. A number up to this is in seconds.
LARGEST_IN_SECONDS = 3600

Keys = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    config: Config
    description: str
    uses_checkout: bool
    is_disabled: bool
    only_tools: list[str] | None
    excluded_tools: list[str]
    notes: list[str]


def translate(entry: Any, own_secret: Callable[[str], str]) -> Entry:
    """Each step takes its keys out, so those that remain are the ones not carried over."""
    if not isinstance(entry, dict):
        raise ValidationError("A server must be an object, with a command or a url.")
    keys = {key: value for key, value in entry.items() if value is not None}
    notes: list[str] = []
    is_opencodes = keys.get("type") == "remote" or isinstance(keys.get("command"), list)
    if is_opencodes and type(keys.get("timeout")) is int:  # It is the wait for the list of tools.
        keys["startup_timeout_ms"] = keys.pop("timeout")
    variables, transport = Variables(own_secret), _transport(keys)
    if keys.get("command"):
        config = _stdio(keys, variables, notes)
    else:
        config = _remote(keys, transport, variables, notes)
    config = clean_config(map_text(config | _timeout(keys, notes), variables.translate))
    description = one_line(_text("description", keys.pop("description", "")))
    only, excluded, is_disabled = offered_by(keys), excluded_in(keys), is_switched_off(keys)
    read = {*OFFERED_KEYS, *EXCLUDED_KEYS, APPROVAL_KEY, "enabled", "disabled"}
    unasked = [tool for tool, mode in approval_modes(keys).items() if mode == "approve"]
    notes += naming("The autonomy level may ask about what the file approves", unasked)
    rest = [key for key, value in keys.items() if key not in read and key[:1] != "_" and value]

    notes += _path_warnings(config, variables.unfilled)
    notes += naming("Put the text of these files in their secrets", variables.files)
    if variables.lost_defaults:
        notes.append(f"Not carried over: the default of {', '.join(variables.lost_defaults)}.")
    notes += naming("Not carried over", (key for key in rest if key not in CLIENTS_OWN_KEYS))
    notes += mentioning("Only for its client", (key for key in rest if key in CLIENTS_OWN_KEYS))
    uses_checkout = variables.uses_checkout or _has_relative_paths(config)
    return Entry(config, description, uses_checkout, is_disabled, only, excluded, notes)


def says_where(entry: Any) -> bool:
    """False for an entry that only names or adjusts a server that is defined elsewhere."""
    return isinstance(entry, dict) and not entry.keys().isdisjoint(["command", *ADDRESS_KEYS])


def is_switched_off(entry: Any) -> bool:
    return isinstance(entry, dict) and bool(entry.get("disabled") or not entry.get("enabled", True))


def offered_by(entry: Any) -> list[str] | None:
    """The only tools that the entry allows, or None for all."""
    keys = dict(entry) if isinstance(entry, dict) else {}
    if isinstance(tools := keys.get("tools"), str | dict):
        keys["tools"] = re.findall(r"[^\s,]+", tools) if isinstance(tools, str) else None
    lists = [_list(keys, key) for key in OFFERED_KEYS if keys.get(key) is not None]
    lists = [each for each in lists if "*" not in each]
    return sorted(set(lists[0]).intersection(*lists)) if lists else None


def approval_modes(entry: Any) -> dict[str, Any]:
    """Codex's, by tool. `*` has the server's default."""
    keys = entry if isinstance(entry, dict) else {}
    tools = keys["tools"] if isinstance(keys.get("tools"), dict) else {}
    own = {name: t.get("approval_mode") for name, t in tools.items() if isinstance(t, dict)}
    return {tool: mode for tool, mode in ({"*": keys.get(APPROVAL_KEY)} | own).items() if mode}


def excluded_in(entry: Any) -> list[str]:
    keys = {k: v for k, v in entry.items() if v} if isinstance(entry, dict) else {}
    return sorted({tool for key in EXCLUDED_KEYS for tool in _list(keys, key)})


def _transport(keys: Keys) -> str | None:
    key = "transport" if "type" not in keys and isinstance(keys.get("transport"), str) else "type"
    written = re.sub(r"[-_ ]", "", _text(key, keys.pop(key, "")).lower())
    if written and written not in TRANSPORTS:
        raise ValidationError(f"{key} must be stdio, http or sse.")
    return TRANSPORTS.get(written)


def _stdio(keys: Keys, variables: Variables, notes: list[str]) -> Config:
    if isinstance(keys["command"], list):  # OpenCode's holds the arguments too.
        command, *args = _list(keys, "command") + _list(keys, "args")
    else:
        command, args = _text("command", keys.pop("command")).strip(), _list(keys, "args")
    if re.fullmatch(r"[\w.-]+ [^\"']+", command):  # Cursor takes a whole command line.
        command, *inline = command.split()
        args = inline + args
        notes.append(Cosmetic(f"The command was read as “{command}” and arguments."))
    args = [
        variables.without_placeholder(_argument_name(before, number), arg) if arg else arg
        for number, (before, arg) in enumerate(pairwise(["", *args]), 1)
    ]
    env = _map(keys, "env") | _map(keys, "environment")
    inherited = keys.pop("env_vars", [])
    for variable in inherited if isinstance(inherited, list) else [inherited]:
        name = _text("env_vars", variable.get("name") if isinstance(variable, dict) else variable)
        env.setdefault(name, f"${{{name}}}")
    env = {
        name: variables.without_placeholder(name, value)
        for name, value in env.items()
        if not (name in INHERITED and re.fullmatch(rf"\$?(\{{(env:)?|\$){name}\}}?", value))
    }
    if command in {"docker", "podman"}:
        passed_on = (arg for flag, arg in pairwise(args) if flag in {"-e", "--env"})
        unset = (name for name in passed_on if "=" not in name and name not in env)
        notes += naming("Add to its env what the container took from your shell", unset)
    cwd = _text("cwd", keys.pop("cwd", ""))
    return {"command": command} | _present(args=args, env=env, cwd=cwd)


def _argument_name(before: str, number: int) -> str:
    return before if re.fullmatch(r"--[\w-]+", before) else f"argument {number}"


def _remote(keys: Keys, transport: str | None, variables: Variables, notes: list[str]) -> Config:
    key = next((key for key in ADDRESS_KEYS if key in keys), None)
    if key is None:
        raise ValidationError("The server has neither a command nor a url.")
    url = variables.without_placeholder("url", _text(key, keys.pop(key)).strip())
    headers = {
        name: variables.without_placeholder(name, value)
        for name, value in (_map(keys, "headers") | _map(keys, "http_headers")).items()
    }
    headers |= {name: secret_for(v) for name, v in _map(keys, "env_http_headers").items()}
    if variable := _text("bearer_token_env_var", keys.pop("bearer_token_env_var", "")):
        headers["Authorization"] = f"Bearer {secret_for(variable)}"
    # Without `type`, clients try both transports. An import never connects, so it guesses.
    if transport is None and key in {"url", "serverUrl"} and re.search(r"/sse/?(\?|$)", url):
        transport = "sse"
        notes.append(Cosmetic("Its address ends in /sse, so it was read as SSE."))
    return {"url": url} | _present(headers=headers, type="sse" if transport == "sse" else None)


def _timeout(keys: Keys, notes: list[str]) -> Config:
    for key in ("tool_timeout_sec", "timeout"):
        if type(keys.get(key)) not in {int, float} or keys[key] <= 0:
            continue
        seconds = keys.pop(key)
        if key == "timeout" and seconds > LARGEST_IN_SECONDS:
            seconds = min(seconds, 10**12) / 1000
        elif key == "timeout":
            notes.append(Cosmetic(f"The timeout of {seconds} was read as seconds."))
        if seconds > MAX_TIMEOUT:
            notes.append(f"The timeout was cut to {MAX_TIMEOUT:,} seconds.")
        return {"timeout": min(seconds, MAX_TIMEOUT)}
    return {}


def _has_relative_paths(config: Config) -> bool:
    """Whether it relies on starting in the project's folder, as clients start their servers."""
    texts = [*config.get("args", []), *config.get("env", {}).values()]
    is_relative = "cwd" in config or any(map(RELATIVE_PATH.search, texts))
    has_own_folder = _is_absolute(config.get("cwd", ""))
    return bool(_program_in_checkout(config)) or (is_relative and not has_own_folder)


def _path_warnings(config: Config, unfilled: list[str]) -> Iterator[str]:
    """Notes on the paths that will not work here as they are written."""
    if program := _program_in_checkout(config):
        yield (
            f"Connect starts it in an empty folder, where “{program}” will not be found. "
            "Change that to an absolute path."
        )
    texts = texts_in(config)
    unfilled = [*unfilled, *("~" for text in texts if re.search(r"(^|=)~(/|$)", text))]
    yield from naming(
        "Nothing fills these in here, so write their values out", dict.fromkeys(unfilled)
    )
    examples = (found[0] for text in texts if (found := re.search(r"(?i)/path/to\b[\w/.-]*", text)))
    yield from naming("These look like examples, so write the real paths", dict.fromkeys(examples))


def _program_in_checkout(config: Config) -> str | None:
    if "command" not in config or _is_absolute(config.get("cwd", "")):
        return None
    command: str = config["command"]
    if re.match(r"[\w.-]+[/\\]", command):
        return command
    args = config.get("args", [])
    if moved := [a for flag, a in pairwise(args) if flag == "--directory"]:  # uv's own cwd
        return None if _is_absolute(moved[0]) else str(moved[0])
    if command in PACKAGE_COMMANDS:  # A package may be named like a script.
        args = [arg for arg in args if re.search(r"[/\\]", arg)]
    return next(filter(SCRIPT.fullmatch, args), None)


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"[/\\~$%]|[A-Za-z]:", path))


def _present(**values: Any) -> Config:
    return {key: value for key, value in values.items() if value}


def _text(key: str, value: Any) -> str:
    """Accepts a number or a boolean too, since people leave the quotes off a port or a flag."""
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
