"""Validating a server's config. It may hold a credential, so no message quotes a value."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from agentsettings.common.validation import is_storable
from capabilities.secrets.references import EITHER, PERSONAL, REFERENCE, map_text, texts_in

Config = dict[str, Any]

REMOTE_KEYS = ("url", "headers", "type", "oauth", "timeout")
OAUTH_KEYS = ("issuer", "client_id", "client_secret", "scopes")
STDIO_KEYS = ("command", "args", "env", "cwd", "timeout")
MAX_TIMEOUT = 3600
MAX_LENGTH = 32_000

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
HEADER_VALUE = re.compile(r"[\t -~]*")
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
BEFORE_THE_PATH = re.compile(r"^[^/?]*(?://[^/?]*)?")
TRANSPORT_HEADERS = frozenset(
    {"content-length", "host", "mcp-protocol-version", "mcp-session-id", "transfer-encoding"}
)


def clean_config(config: Any) -> Config:
    """The config, without the white space that comes along with a pasted address or header."""
    if not isinstance(config, dict):
        raise ValidationError({"config": "Must be a JSON object."})
    cleaned = {
        key: map_text(value, str.strip) if key in {"url", "headers", "oauth", "command"} else value
        for key, value in config.items()
        if (key, value) != ("type", "stdio")  # Other clients write it, and `command` implies it.
    }
    if problems := list(dict.fromkeys(_problems(cleaned))):
        raise ValidationError({"config": problems})
    return cleaned


def is_stdio(config: Mapping[str, Any]) -> bool:
    return "command" in config


def missing_key(config: Mapping[str, Any]) -> str:
    """`command` or `url`, if the config has only that one's other settings so far."""
    if "command" in config or "url" in config:
        return ""
    return "command" if config.keys() & {"args", "env", "cwd"} else "url"


def bearer_variable(config: Mapping[str, Any]) -> str:
    """The variable that a remote server could take as its token, if it is all the config has."""
    is_alone = config.keys() <= {"env", "timeout"} and len(config.get("env", {})) == 1
    return next(iter(config["env"])) if is_alone else ""


def completed(config: Config, *, command_line: Sequence[str] = (), url: str = "") -> Config:
    """A config that has a `missing_key`, with its command or its address."""
    if command_line:
        args = [*command_line[1:], *config.get("args", [])]
        return {"command": command_line[0], **config, **({"args": args} if args else {})}
    if variable := bearer_variable(config):
        rest = {key: value for key, value in config.items() if key != "env"}
        config = rest | {"headers": {"Authorization": f"Bearer {config['env'][variable]}"}}
    return {"url": url, **config}


def is_web_address(url: Any) -> bool:
    if not isinstance(url, str):
        return False
    if REFERENCE.match(url):  # The secret holds the scheme, and is checked on connecting.
        url = f"https://{url}"
    url = EITHER.sub("1", url)
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_address and parts.scheme in {"http", "https"} and not re.search(r"[\x00-\x20]", url)


def _problems(config: Config) -> Iterator[str]:
    if not is_storable(config):
        yield "Contains a NUL, a broken Unicode character or a number that is not finite."
        return
    if len(json.dumps(config)) > MAX_LENGTH:
        yield f"Use at most {MAX_LENGTH:,} characters."
        return
    is_local = is_stdio(config) or missing_key(config) == "command"
    if config.keys() >= {"url", "command"} or not (is_local or config.keys() & {"url", "headers"}):
        yield "Give either “url”, for a remote server, or “command”, for a stdio server."
        return
    keys = STDIO_KEYS if is_local else REMOTE_KEYS
    for key in config:
        if key not in keys:
            which = f"“{key}”" if re.fullmatch(r"[A-Za-z_]{1,20}", key) else "One of the keys"
            yield f"{which} is not a setting of this kind of server. Use {', '.join(keys)}."
    yield from _stdio_problems(config) if is_local else _remote_problems(config)
    timeout = config.get("timeout", MAX_TIMEOUT)
    if type(timeout) not in {int, float} or not 0 < timeout <= MAX_TIMEOUT:
        yield f"timeout: Must be a number of seconds, above 0 and at most {MAX_TIMEOUT}."
    yield from _reference_problems(config)


def _reference_problems(config: Config) -> Iterator[str]:
    if "${{" in EITHER.sub("", " ".join(texts_in(config))):
        yield (
            "Write a reference as ${{ secrets.NAME }} or ${{ personal.NAME }}, "
            "with letters, digits and underscores."
        )
    # Or any member could choose what the server's host runs, or where it connects.
    for key in ("command", "cwd"):
        if PERSONAL.search(str(config.get(key))):
            yield f"{key}: Cannot hold a personal secret. Put it in “env” or “args”."
    if PERSONAL.search(BEFORE_THE_PATH.findall(str(config.get("url")))[0]):
        yield "url: A personal secret can go only in the path or the query."


def _remote_problems(config: Config) -> Iterator[str]:
    if "url" in config and not is_web_address(config["url"]):
        yield "url: Must be an http:// or https:// address, without spaces."
    if config.get("type", "http") not in ("http", "sse"):
        yield "type: Must be “http” or “sse”."
    yield from _oauth_problems(config.get("oauth", {}))
    if not _maps_to_text(headers := config.get("headers", {})):
        yield "headers: Must be an object whose values are text."
        return
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            yield "headers: A name cannot be empty, or have a space or a colon."
        elif name.lower() in TRANSPORT_HEADERS:
            yield f"headers: The gateway sets {name} itself."
        elif not HEADER_VALUE.fullmatch(value):
            yield f"headers: The value of {name} must be one line of ASCII."


def _oauth_problems(oauth: Any) -> Iterator[str]:
    if not _maps_to_text(oauth) or oauth.keys() - {*OAUTH_KEYS} or not all(oauth.values()):
        yield f"oauth: Must be an object with text for any of {', '.join(OAUTH_KEYS)}."
    elif "issuer" in oauth and not is_web_address(oauth["issuer"]):
        yield "oauth: “issuer” must be an https:// address."
    elif "client_id" in oauth and "issuer" not in oauth:
        yield "oauth: Give the “issuer” that made the client, so that no other is shown it."
    elif "client_secret" in oauth and "client_id" not in oauth:
        yield "oauth: “client_secret” needs its “client_id”."


def _stdio_problems(config: Config) -> Iterator[str]:
    command = config.get("command", "")
    if not isinstance(command, str) or ("command" in config and not command):
        yield "command: Must be the name or path of a program."
    elif re.search(r"\s-|=|^[^/\\]*\s", EITHER.sub("x", command)):
        yield "command: Name the program alone. Its arguments go in “args”, its variables in “env”."
    args = config.get("args", [])
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        yield "args: Must be a list of text. Put numbers in quotes."
    if not isinstance(config.get("cwd", ""), str):
        yield "cwd: Must be the path of a folder."
    if not _maps_to_text(env := config.get("env", {})):
        yield "env: Must be an object whose values are text. Put numbers in quotes."
    elif not all(map(VARIABLE_NAME.fullmatch, env)):
        yield "env: A name has letters, digits and underscores, and does not start with a digit."


def _maps_to_text(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
