"""Codex's agents: `.codex/agents/*.toml`, and the `[agents.*]` tables of `config.toml`."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.autonomy import Effect
from capabilities.agents import Agent
from profiles.formats.agents.definition import (
    Definition,
    Dialect,
    Keys,
    settings_in,
    slug_for,
    table,
)
from profiles.formats.agents.dialects import claude
from profiles.formats.agents.reach import CHECKOUT, Limit, Step
from profiles.formats.mcp.files import parse
from profiles.formats.reading import Destination, normal_path
from profiles.formats.sources import SourceFile

CONFIGURATION = "config.toml"
INSTRUCTIONS_KEYS = ("developer_instructions", "instructions", "prompt")
# An agent that does not set these has its configuration's.
INHERITED = ("sandbox_mode", "sandbox_workspace_write", "approval_policy", "web_search")
SWITCHES = {"shell_tool": "shell", "web_search": "web", "web_search_request": "web"}
READING_COMMANDS = [
    *("cat", "head", "tail", "nl", "wc", "ls", "pwd", "cd", "grep", "rg", "cut", "diff"),
    *("git status", "git log", "git diff", "git show", "git blame", "git ls-files"),
]
RUNNING_FLAGS = ["rg --pre", "rg --hostname-bin"]


def is_configuration(file: SourceFile) -> bool:
    return file.location.name == CONFIGURATION and b"agents" in file.content


def is_agent_file(file: SourceFile) -> bool:
    is_in_its_folder = file.location.parent.parts[-2:] == (".codex", "agents")
    has_its_keys = re.search(rb"developer_instructions|sandbox_mode", file.content)
    is_toml = file.suffix == ".toml" and file.location.name != CONFIGURATION
    return is_toml and (is_in_its_folder or bool(has_its_keys))


def agents_in(into: Destination, file: SourceFile) -> dict[str, Callable[[], Definition]]:
    root = table(parse(file))
    if file.location.name == CONFIGURATION:
        roles = {t: role for t, role in table(root.get("agents")).items() if isinstance(role, dict)}
        return {t: partial(_role, into, file, t, {**role}, root) for t, role in roles.items()}
    if "description" not in root and root.keys().isdisjoint(INSTRUCTIONS_KEYS):
        return {}
    above = into.files.get(normal_path(file.location.parent.parent / CONFIGURATION))
    title = file.location.stem
    return {title: partial(_definition, into, file, title, {**root}, settings_in(above))}


def _role(into: Destination, file: SourceFile, title: str, role: Keys, root: Keys) -> Definition:
    if path := role.pop("config_file", None):
        role |= settings_in(_named(into, file, path))
    return _definition(into, file, title, role, root)


def _definition(
    into: Destination, file: SourceFile, title: str, keys: Keys, configuration: Keys
) -> Definition:
    given = keys.pop(next(filter(keys.__contains__, INSTRUCTIONS_KEYS), ""), "")
    if isinstance(given, dict) and given.keys() == {"text"}:
        given = given["text"]
    if not isinstance(given, str):
        raise ValidationError("developer_instructions must be text.")
    inherited = {key: configuration[key] for key in INHERITED if key in configuration}
    if isinstance(keys.get("tools"), dict):  # Switches for single tools, not a list of them all.
        keys["features"] = keys.pop("tools") | table(keys.get("features"))
    switches = table(configuration.get("tools")) | table(configuration.get("features"))
    switches |= table(keys.get("features"))
    agent = Definition(into, file, DIALECT, title, inherited | keys, given.strip())
    agent.reach.shut(*(native for key, native in SWITCHES.items() if switches.get(key) is False))
    return agent


def _named(into: Destination, file: SourceFile, path: Any) -> SourceFile:
    if found := into.file_named_by(file, str(path)):
        return found
    raise ValidationError(f"Its settings are in {path}. Import that file together with this one.")


def _only_reading(otherwise: Effect) -> Limit:
    steps = Limit.only("shell", READING_COMMANDS, otherwise).steps
    return Limit("shell", steps + [Step(otherwise, broad=each) for each in RUNNING_FLAGS])


def _own_keys(agent: Definition) -> Iterator[str]:
    yield from _sandbox(agent)
    if isinstance(skills := table(agent.keys.get("skills")).get("config"), list):
        off = (each for each in map(table, skills) if each.get("enabled") is False)
        paths = (str(each.get("name") or each.get("path")).replace("\\", "/") for each in off)
        names = (re.split(r"[/:]", path.removesuffix("SKILL.md").rstrip("/"))[-1] for path in paths)
        agent.values["denied_skills"] = list(filter(None, map(slug_for, names)))
        del agent.keys["skills"]


def _sandbox(agent: Definition) -> Iterator[str]:
    reach, mode = agent.reach, agent.take("sandbox_mode")
    options = table(agent.keys.pop("sandbox_workspace_write", None))
    if agent.keys.keys() & {"default_permissions", "permissions"}:
        raise ValidationError("Codex's permission profiles cannot be imported. Use sandbox_mode.")
    if mode == "read-only":
        # Codex has no tool that reads a file, so it needs some of its shell.
        reach.shut("edit")
        reach.limits.append(_only_reading(otherwise=Effect.DENY))
        yield "It is read-only, so its shell runs only commands that read, such as cat and git log."
    elif mode == "workspace-write":
        reach.limits.append(Limit.only("edit", [CHECKOUT, "//tmp/**"]))
        if options.get("writable_roots"):
            yield "Not carried over: writable_roots."
    elif mode not in {"", "danger-full-access"}:
        raise ValidationError(
            "sandbox_mode must be read-only, workspace-write or danger-full-access."
        )
    if mode == "read-only" or (mode == "workspace-write" and not options.get("network_access")):
        reach.limits.append(Limit("web", [Step(Effect.DENY, broad="*")]))
    if agent.take("web_search").lower() in {"disabled", "false"}:
        reach.shut("web")
    if (policy := agent.keys.get("approval_policy")) in ("untrusted", "on-request", "on-failure"):
        del agent.keys["approval_policy"]
    if policy == "untrusted":
        reach.limits.append(_only_reading(otherwise=Effect.ASK))
        reach.limits.append(Limit.only("edit", [], Effect.ASK))


DIALECT = Dialect(
    client="Codex",
    agent=Agent.CODEX,
    tools=claude.TOOLS,
    server_tool=claude.server_tool,
    passes_on_other_keys=True,
    read_own_keys=_own_keys,
)
