"""Cursor, in its editor and its CLI."""

import re
from collections.abc import Iterator
from pathlib import Path

from governor.protocol.machines import SERVER_NAME
from governor.protocol.native import Answer
from governor.runner.everyday.clients import cli, editor
from governor.runner.everyday.clients.base import (
    Commands,
    Entry,
    Environment,
    Happening,
    Kind,
    Problem,
)
from governor.runner.hooks import dialect
from governor.runner.hooks.dialect import Call, Json

# Of an MCP call, only `beforeMCPExecution` names the server. `preToolUse` has every other call.
MCP = "MCP:"
EVENTS_THROUGH_CLAUDES_HOOKS = {"postToolUse": "PostToolUse", "subagentStop": "SubagentStop"}


class CursorDialect(editor.EditorDialect):
    def call(self, tool: str, given: Json) -> Call:  # noqa: C901
        path = editor.first_of(given, "file_path", "path", "target_notebook", "target_directory")
        match tool:
            case "Shell":
                folder = editor.first_of(given, "working_directory", "cwd")
                return dialect.shell(given["command"], folder)
            case "WriteShellStdin":
                return dialect.shell(given["chars"])
            case "Read":
                return dialect.read(path)
            case "Grep":
                return dialect.search(path, given.get("glob"))
            case "Glob" | "List":
                return dialect.listing(path, given.get("glob_pattern") or "")
            case "Write" | "StrReplace" | "Edit" | "EditNotebook" | "Delete":
                change = editor.first_of(given, "content", "contents", "new_string") or ""
                return dialect.edit(path, change=change)
            case "ApplyPatch":
                return editor.patch(given)
            case "WebFetch" | "Fetch":
                return dialect.fetch(given["url"])
            case "WebSearch":
                return dialect.web_search(editor.first_of(given, "search_term", "query") or "")
            case "FetchMcpResource" if saved := editor.first_of(
                given, "download_path", "downloadPath"
            ):
                return dialect.edit(saved, change="")
        return dialect.other(tool)

    def answering(self, answer: Answer) -> Json:
        """`preToolUse` takes `ask` for a yes."""
        reason = answer["reason"]
        return {"permission": "deny", "user_message": reason, "agent_message": reason}


class Cursor(editor.Editor):
    name, dialect = "cursor", CursorDialect()
    hooks = {
        "sessionStart": "SessionStart",
        "beforeSubmitPrompt": "UserPromptSubmit",
        "preToolUse": "PreToolUse",
        "beforeMCPExecution": "PreToolUse",
        "stop": "Stop",
        "sessionEnd": "SessionEnd",
    }
    managed_folders = {
        "linux": "/etc/cursor",
        "macos": "/Library/Application Support/Cursor",
        "windows": r"C:\ProgramData\Cursor",
    }

    def folder(self, environment: Environment) -> Path:
        return cli.home_of(environment) / ".cursor"

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        folder, server = self.folder(environment), {"type": "stdio", **cli.server(commands)}
        return [
            *self.hook_entries(folder / "hooks.json", commands),
            Entry(folder / "mcp.json", ("mcpServers", SERVER_NAME), server),
        ]

    def managed_entries(self, commands: Commands) -> list[Entry]:
        return self.hook_entries(self.managed_folder(commands.system) / "hooks.json", commands)

    def handlers(self, kind: Kind, commands: Commands, *arguments: str) -> list[Json]:
        return [cli.handler(kind, commands, *arguments) | {"failClosed": kind in cli.BLOCKING}]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        yield from editor.namesakes(self._checkouts_servers(environment, [str(directory)]))

    def sent(self, payload: Json) -> bool:
        return "cursor_version" in payload

    def is_repeated(self, payload: Json) -> bool:
        """Whether `beforeMCPExecution` will bring the same call. Claude's hooks don't get it."""
        return editor.event_argument(payload) == "preToolUse" and _tool(payload).startswith(MCP)

    def usual(self, payload: Json) -> Json:
        event, environment = payload["hook_event_name"], cli.environment_of(payload)
        # On Windows a root is written as `/c:/work`.
        roots = [re.sub(r"^/(?=[A-Za-z]:)", "", r) for r in payload.get("workspace_roots") or ()]
        attached = (each["file_path"] for each in payload.get("attachments") or ())
        usual = payload | {
            "hook_event_name": (self.hooks | EVENTS_THROUGH_CLAUDES_HOOKS)[event],
            "session_id": payload.get("conversation_id") or payload["session_id"],
            "cwd": payload.get("cwd") or next(iter(roots), str(cli.home_of(environment))),
            "model": payload.get("model_id") or payload.get("model"),
            "transcript_path": "",  # It holds no usage.
            "prompt": " ".join(f'@"{path}"' for path in attached),
            "tool_input": editor.arguments_in(payload.get("tool_input")),
        }
        if event == "beforeMCPExecution" or _tool(payload).startswith(MCP):
            server = payload.get("mcp_server_name") or editor.UNKNOWN_SERVER
            files = self._checkouts_servers(environment, roots)
            usual["mcp"] = editor.tool_of(server, _tool(payload).removeprefix(MCP), files)
        return usual

    def worded(self, payload: Json, reply: Json) -> Json:
        """With `failClosed`, saying nothing refuses. Its own approvals still follow an allow."""
        match payload.get("hook_event_name"):
            case "preToolUse" | "beforeMCPExecution":
                return reply or {"permission": "allow"}
            case "beforeSubmitPrompt" if reply.get("decision") == "block":
                return {"continue": False, "user_message": reply["reason"]}
            case "beforeSubmitPrompt":
                return {"continue": True}
        return reply

    def briefing(self, happening: Happening, prompt: str) -> Json | None:
        if happening.kind != "start":
            return None
        return {"additional_context": prompt} if prompt else {}

    def _checkouts_servers(self, environment: Environment, roots: list[str]) -> list[Path]:
        files = (file for root in roots for file in cli.files_above(root, ".cursor/mcp.json"))
        return [file for file in files if file.parent != self.folder(environment)]


def _tool(payload: Json) -> str:
    return str(payload.get("tool_name", ""))


CLIENT = Cursor()
