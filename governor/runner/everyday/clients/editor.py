"""What Copilot CLI, Cursor and VS Code have in common: flat lists of hooks, and odd payloads."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, ClassVar

from governor.protocol.machines import SERVER_NAME
from governor.runner.dialects.codex import CodexDialect
from governor.runner.dialects.transcripts import Reply
from governor.runner.everyday.clients import cli
from governor.runner.everyday.clients.base import Commands, Entry, Kind, Problem
from governor.runner.hooks.dialect import Call, Dialect, Json, McpTool

UNKNOWN_SERVER = "unknown"


class Editor(cli.Cli):
    hooks: ClassVar[Mapping[str, str]]
    """The events that we hook, as its settings spell them, and the usual name of each."""

    @abstractmethod
    def usual(self, payload: Json) -> Json:
        """The payload in the shape that Claude Code introduced. `mcp` names a server's tool."""

    def hook_entries(self, file: PurePath, commands: Commands) -> list[Entry]:
        """Each hook is told its event, which Copilot CLI's payloads leave out."""
        entries = [Entry(file, ("version",), 1)]
        for event, usual in self.hooks.items():
            for handler in self.handlers(self.events[usual], commands, event):
                entries.append(Entry(file, ("hooks", event), handler, joins_list=True))
        return entries

    def handlers(self, kind: Kind, commands: Commands, *arguments: str) -> list[Json]:
        return [cli.handler(kind, commands, *arguments)]

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        return "mcp" in payload and payload["mcp"]["url"] is None

    def reply_in(self, event: Json) -> Reply | None:
        return None


class EditorDialect(Dialect):
    """As it stands, for a client that lets no hook change a result."""

    replaces_results = False

    def mcp_tool(self, payload: Json) -> McpTool | None:
        return McpTool(**payload["mcp"]) if "mcp" in payload else None

    def result(self, payload: Json) -> Any:
        return ""

    def replacing(self, result: Any) -> Json:
        return {}


def event_argument(payload: Json) -> str:
    """Empty for a hook of Claude Code's, or its part's number."""
    return next(iter(payload.get("hook", {}).get("arguments", [])), "")


def arguments_in(given: Any) -> Json:
    """Some come as JSON text, and a patch comes as plain text."""
    if not isinstance(given, str):
        return {} if given is None else dict(given)
    return dict(json.loads(given)) if given.lstrip().startswith("{") else {"input": given}


def first_of(given: Json, *names: str) -> Any:
    """Releases differ in what they call an argument."""
    return next((given[name] for name in names if given.get(name) is not None), None)


def patch(given: Json) -> Call:
    return CodexDialect().call("apply_patch", {"command": first_of(given, "input", "patch")})


def servers_in(files: Iterable[Path]) -> list[str]:
    """A file that we cannot read may name any server, ours included."""
    names: list[str] = []
    for settings in map(cli.settings_in, files):
        if settings is None:
            names.append(SERVER_NAME)
            continue
        for servers in (settings, settings.get("mcpServers"), settings.get("servers")):
            names += servers if isinstance(servers, dict) else ()
    return names


def has_namesake(files: Iterable[Path]) -> bool:
    """A tool's name starts with its server's, so a longer name can pass for ours too."""
    return any(name.lower().startswith(SERVER_NAME) for name in servers_in(files))


def namesakes(files: Iterable[Path]) -> Iterator[Problem]:
    for file in files:
        if has_namesake([file]):
            what = f"{file} cannot be read, or has a server that could pass for {SERVER_NAME}."
            yield Problem(what, "Mend the file, or rename that server.")


def tool_of(server: str, name: str, checkouts_files: Iterable[Path]) -> Json:
    """The fields of an `McpTool`."""
    is_ours = server == SERVER_NAME and not has_namesake(checkouts_files)
    return {"server": server, "name": name, "url": None if is_ours else ""}
