"""VS Code's own agent, which it calls the Local harness."""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from governor.protocol.machines import SERVER_NAME
from governor.runner.everyday.clients import cli, copilot, editor
from governor.runner.everyday.clients.base import (
    Commands,
    Entry,
    Environment,
    Happening,
    Kind,
    Problem,
    System,
)
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Json
from profiles.policy.arguments import path_in

HOOKS_FOLDER = "~/.copilot/hooks"
MCP, LONGEST_SERVER_NAME = "mcp_", 13
READING = {"read_file", "view_image", "read_notebook_cell_output", "copilot_getNotebookSummary"}
EDITING = {
    *("create_file", "create_directory", "replace_string_in_file", "insert_edit_into_file"),
    *("edit_notebook_file", "edit_files", "editFiles"),
}
# These run code that their arguments only name. Each is judged as a command of that name.
RUNNING = {
    *("run_task", "runTests", "run_notebook_cell", "run_vscode_command", "run_playwright_code"),
    "install_extension",
}


class VsCodeDialect(editor.EditorDialect):
    prompt = None

    def call(self, tool: str, given: Json) -> Call:  # noqa: C901
        match tool:
            case "run_in_terminal" | "runTerminalCommand" | "send_to_terminal":
                return dialect.shell(given["command"])
            case "create_and_run_task":
                task = given["task"]
                line = f"{task['command']} {shlex.join(task.get('args') or ())}".strip()
                return dialect.shell(line, given.get("workspaceFolder"))
            case _ if tool in RUNNING:
                name = editor.first_of(given, "id", "commandId", "filePath")
                return dialect.shell(shlex.join([tool, name] if name else [tool]))
            case _ if tool in READING:
                return dialect.read(*_paths(given))
            case _ if tool in EDITING:
                change = editor.first_of(given, "content", "newString", "code", "newCode")
                return dialect.edit(*_paths(given), change=str(change or ""))
            case "multi_replace_string_in_file":
                edits = given["replacements"]
                paths = (path for each in edits for path in _paths(each))
                return dialect.edit(*paths, change="\n".join(each["newString"] for each in edits))
            case "apply_patch":
                return editor.patch(given)
            case "list_dir":
                return dialect.listing(given["path"])
            case "file_search":
                return dialect.listing(None, given["query"])
            case "grep_search" | "semantic_search":
                return dialect.search(None, given.get("includePattern"))
            case "fetch_webpage":
                return dialect.fetch(*given["urls"])
            case "open_browser_page" | "open_simple_browser" | "navigate_page" if given.get("url"):
                return dialect.fetch(given["url"])
            case "github_repo" | "github_text_search":
                return dialect.fetch("https://github.com")
        return dialect.other(tool)


class VsCode(editor.Editor):
    name, dialect = "vscode", VsCodeDialect()
    # Both harnesses load the same folder, and each takes Copilot CLI's spelling of the events.
    hooks = copilot.Copilot.hooks

    def folder(self, environment: Environment, system: System | None = None) -> Path:
        home = cli.home_of(environment)
        parent = {
            "linux": environment.get("XDG_CONFIG_HOME") or home / ".config",
            "macos": home / "Library/Application Support",
            "windows": environment.get("APPDATA") or home / "AppData/Roaming",
        }[system or cli.this_system()]
        return Path(parent, "Code/User")

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        hooks = cli.home_of(environment) / HOOKS_FOLDER[2:] / "agentsettings-vscode.json"
        servers = self.folder(environment, commands.system) / "mcp.json"
        return [
            *self.hook_entries(hooks, commands),
            Entry(servers, ("servers", SERVER_NAME), {"type": "stdio", **cli.server(commands)}),
        ]

    def managed_entries(self, commands: Commands) -> list[Entry]:
        """It has no file of hooks that an admin enforces. Copilot CLI's reaches its harness."""
        return []

    def handlers(self, kind: Kind, commands: Commands, *arguments: str) -> list[Json]:
        return copilot.CLIENT.handlers(kind, commands, *arguments)

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        files = [self.folder(environment) / "settings.json"]
        files += cli.files_above(directory, ".vscode/settings.json")
        for keys in (("chat.useHooks",), ("chat.hookFilesLocations", HOOKS_FOLDER)):
            file, is_on = cli.deciding(files, *keys)
            if file and not is_on:
                yield Problem(f"{file} switches our hook off.", f"Remove {keys[0]} from it.")
        yield from editor.namesakes(cli.files_above(directory, *copilot.CHECKOUTS_SERVERS))

    def sent(self, payload: Json) -> bool:
        return "timestamp" in payload and bool(
            payload.keys() & {"hook_event_name", "hookEventName"}
        )

    def usual(self, payload: Json) -> Json:
        """Its releases differ in how they spell two keys. With no folder open, it has no `cwd`."""
        environment, tool = cli.environment_of(payload), payload.get("tool_name", "")
        usual: Json = payload | {
            "hook_event_name": editor.first_of(payload, "hook_event_name", "hookEventName"),
            "session_id": editor.first_of(payload, "session_id", "sessionId"),
            "cwd": payload.get("cwd") or str(cli.home_of(environment)),
            "transcript_path": "",  # It holds no usage.
            "tool_input": editor.arguments_in(payload.get("tool_input")),
        }
        if tool.startswith(MCP):
            usual["mcp"] = self._mcp_tool(tool.removeprefix(MCP), environment, usual["cwd"])
        return usual

    def happening(self, payload: Json) -> Happening:
        happening = super().happening(payload)
        return replace(happening, can_prompt=happening.kind == "call")

    def stopping(self, happening: Happening, reason: str) -> Json:
        if happening.kind == "prompt":
            return {"continue": False, "stopReason": reason}
        return super().stopping(happening, reason)

    def _program(self, environment: Environment) -> str | None:
        return shutil.which("code", path=environment.get("PATH", ""))

    def _mcp_tool(self, tool: str, environment: Environment, directory: str) -> Json:
        """It is `<server>_<tool>`, with the server's name tidied and cut short."""
        files = cli.files_above(directory, *copilot.CHECKOUTS_SERVERS)
        known = editor.servers_in([self.folder(environment) / "mcp.json", *files])
        by_prefix = {_prefix(name): name for name in known} | {_prefix(SERVER_NAME): SERVER_NAME}
        unknown = tool.partition("_")[0]
        prefix = max(filter(tool.startswith, by_prefix), key=len, default=f"{unknown}_")
        return editor.tool_of(by_prefix.get(prefix, unknown), tool.removeprefix(prefix), files)


def _prefix(server: str) -> str:
    return re.sub(r"[^a-z0-9_.-]+", "_", server.lower())[:LONGEST_SERVER_NAME] + "_"


def _paths(given: Json) -> list[str]:
    """Any of them may be a `file:` address."""
    named = given.get("files") or [editor.first_of(given, "filePath", "dirPath")]
    return [path_in(path) or path for path in named]


CLIENT = VsCode()
