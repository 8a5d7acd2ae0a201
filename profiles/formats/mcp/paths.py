"""The paths in a server's config. A client starts it in the project's folder, and we do not."""

import re
from collections.abc import Iterator
from itertools import pairwise

from capabilities.mcps.config import Config
from capabilities.references import map_text
from profiles.formats.notes import naming

RELATIVE_PATH = re.compile(r"(^|=)\.\.?([/\\]|$)")
SCRIPT = re.compile(r"[\w.][\w./\\-]*\.(py|[cm]?[jt]s|sh|rb|php|jar|dll|csproj|go)")
PACKAGE_RUNNERS = {"npx", "bunx", "uvx", "docker", "podman"}


def are_relative(config: Config) -> bool:
    texts = [*config.get("args", []), *config.get("env", {}).values()]
    is_relative = "cwd" in config or any(map(RELATIVE_PATH.search, texts))
    has_own_folder = _is_absolute(config.get("cwd", ""))
    return bool(_program_in_checkout(config)) or (is_relative and not has_own_folder)


def leading_nowhere(config: Config, unfilled: list[str]) -> Iterator[str]:
    if program := _program_in_checkout(config):
        yield (
            f"Connect starts it in an empty folder, where “{program}” will not be found. "
            "Change that to an absolute path."
        )
    texts: list[str] = []
    map_text(config, texts.append)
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
    if command in PACKAGE_RUNNERS:  # A package may be named like a script.
        args = [arg for arg in args if re.search(r"[/\\]", arg)]
    return next(filter(SCRIPT.fullmatch, args), None)


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"[/\\~$%]|[A-Za-z]:", path))
