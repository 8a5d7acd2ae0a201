"""GitHub Copilot CLI, which is also the Copilot harness in VS Code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from governor.protocol.machines import SERVER_NAME
from governor.protocol.native import Answer
from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, count, model_in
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
from governor.runner.hooks.helper import TIMEOUT_SECONDS

CHECKOUTS_SERVERS = (".mcp.json", ".github/mcp.json", ".vscode/mcp.json")
CHECKOUTS_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json"),
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
)


class CopilotDialect(editor.EditorDialect):
    def call(self, tool: str, given: Json) -> Call:  # noqa: C901
        match tool:
            case "bash" | "powershell":
                return dialect.shell(given["command"])
            case "write_bash" | "write_powershell":
                return dialect.shell(given["input"].replace("{enter}", "\n"))
            case "view":
                return dialect.read(given["path"])
            case "str_replace_editor":
                return self.call("view" if given["command"] == "view" else "edit", given)
            case "create" | "edit":
                change = editor.first_of(given, "file_text", "new_str") or ""
                return dialect.edit(given["path"], change=change)
            case "apply_patch":
                return editor.patch(given)
            case "grep" | "rg":
                searches = [dialect.search(each, given.get("glob")) for each in _places(given)]
                return dialect.together(searches)
            case "glob":
                return dialect.together(
                    [dialect.listing(p, given["pattern"]) for p in _places(given)]
                )
            case "web_fetch":
                return dialect.fetch(given["url"])
            case "web_search":
                return dialect.web_search(given["query"])
        return dialect.other(tool)

    def result(self, payload: Json) -> Any:
        return payload["toolResult"].get("textResultForLlm", "")

    def replacing(self, result: Any) -> Json:
        return {"modifiedResult": {"resultType": "success", "textResultForLlm": result}}

    def answering(self, answer: Answer) -> Json:
        return {
            "permissionDecision": answer["effect"],
            "permissionDecisionReason": answer["reason"],
        }


class Copilot(editor.Editor):
    name, dialect = "copilot", CopilotDialect()
    hooks = {
        "sessionStart": "SessionStart",
        "userPromptSubmitted": "UserPromptSubmit",
        "preToolUse": "PreToolUse",
        "postToolUse": "PostToolUse",
        "agentStop": "Stop",
        "sessionEnd": "SessionEnd",
    }
    managed_folders = {
        "linux": "/etc/github-copilot",
        "macos": "/etc/github-copilot",
        "windows": r"C:\ProgramData\GitHub\Copilot",
    }

    def folder(self, environment: Environment) -> Path:
        moved = environment.get("COPILOT_HOME")
        return Path(moved or cli.home_of(environment) / ".copilot").absolute()

    def is_installed(self, environment: Environment) -> bool:
        """Its folder alone may be VS Code's doing."""
        has_run = (self.folder(environment) / "config.json").is_file()
        return has_run or self._program(environment) is not None

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        folder = self.folder(environment)
        server = {"type": "stdio", **cli.server(commands), "tools": ["*"]}
        return [
            *self.hook_entries(folder / "hooks/agentsettings.json", commands),
            Entry(
                folder / "mcp-config.json",
                ("mcpServers", SERVER_NAME),
                server | {"timeout": TIMEOUT_SECONDS * 1000},
            ),
        ]

    def managed_entries(self, commands: Commands) -> list[Entry]:
        file = self.managed_folder(commands.system) / "policy.d/agentsettings.json"
        return self.hook_entries(file, commands)

    def handlers(self, kind: Kind, commands: Commands, *arguments: str) -> list[Json]:
        handler = cli.handler(kind, commands, *arguments)
        shell = "powershell" if commands.system == "windows" else "bash"
        return [{"type": "command", shell: handler["command"], "timeoutSec": handler["timeout"]}]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        folder, managed = self.folder(environment), Path(self.managed_folder(cli.this_system()))
        if not any(map(cli.has_our_hook, managed.glob("policy.d/*.json"))):
            claudes = cli.home_of(environment) / ".claude"
            above = cli.files_above(directory, *CHECKOUTS_SETTINGS)
            files = [folder / "config.json", folder / "settings.json"]
            files += (file for file in above if file.parent != claudes)
            file, is_off = cli.deciding(files, "disableAllHooks")
            if is_off:
                yield Problem(f"{file} switches every hook off.", "Remove disableAllHooks from it.")
            if cli.setting(policy := managed / "managed-settings.json", "allowManagedHooksOnly"):
                yield Problem(f"{policy} allows only managed hooks.", cli.ASK_FOR_MANAGED)
        yield from editor.namesakes(cli.files_above(directory, *CHECKOUTS_SERVERS))

    def sent(self, payload: Json) -> bool:
        return "sessionId" in payload and "hookEventName" not in payload

    def usual(self, payload: Json) -> Json:
        conversation = payload.get("parentAgentId") or payload["sessionId"]
        folder = self.folder(cli.environment_of(payload))
        usual = payload | {
            "hook_event_name": self.hooks[editor.event_argument(payload)],
            "session_id": conversation,
            "transcript_path": str(folder / "session-state" / conversation / "events.jsonl"),
        }
        if tool := payload.get("toolName"):
            usual |= {"tool_name": tool, "tool_input": editor.arguments_in(payload.get("toolArgs"))}
            if "-" in tool:
                usual["mcp"] = _mcp_tool(tool, folder, payload["cwd"])
        return usual

    def happening(self, payload: Json) -> Happening:
        """It has a loader unless it is run with `-p`. With nobody to ask, it refuses the call."""
        happening = super().happening(payload)
        is_attended = "COPILOT_LOADER_PID" in cli.environment_of(payload)
        return replace(happening, can_prompt=happening.kind == "call" and is_attended)

    def briefing(self, happening: Happening, prompt: str) -> Json | None:
        if happening.kind != "start":
            return None
        return {"additionalContext": prompt} if prompt else {}

    def reply_in(self, event: Json) -> Reply | None:
        match event:
            case {"type": "session.usage_record", "id": str(name), "data": {"usage": dict(usage)}}:
                request = Request(
                    model_in(usage.get("model")),
                    input_tokens=count(usage, "inputTokens"),
                    output_tokens=count(usage, "outputTokens"),
                    cached_tokens=count(usage, "cacheReadTokens"),
                    cache_write_tokens=count(usage, "cacheWriteTokens"),
                )
                return Reply(name, request)
        return None


def _places(given: Json) -> list[str | None]:
    places = editor.first_of(given, "paths", "path")
    return (places or [None]) if isinstance(places, list) else [places]


def _mcp_tool(tool: str, folder: Path, directory: str) -> Json:
    """It is `<server>-<tool>`, and either may have dashes of its own."""
    files = cli.files_above(directory, *CHECKOUTS_SERVERS)
    known = [SERVER_NAME, *editor.servers_in([folder / "mcp-config.json", *files])]
    fitting = (name for name in known if tool.startswith(f"{name}-"))
    server = max(fitting, key=len, default=tool.rpartition("-")[0])
    return editor.tool_of(server, tool[len(server) + 1 :], files)


CLIENT = Copilot()
