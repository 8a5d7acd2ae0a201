"""Gemini CLI. A hook's question would replace its own refusal, so approvals wait in the inbox."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from governor.protocol.machines import SERVER_NAME
from governor.runner.dialects.gemini import GeminiDialect, reply_in
from governor.runner.everyday.clients import cli
from governor.runner.everyday.clients.base import (
    Commands,
    Entry,
    Environment,
    Happening,
    Kind,
    Problem,
)
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.program import TIMEOUT_SECONDS

DISTRUST = {"GEMINI_RESTRICTED_MODE": "true", "GEMINI_CLI_TRUST_WORKSPACE": "false"}


class Gemini(cli.Cli):
    name, dialect = "gemini", GeminiDialect()
    events = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "call",
        "AfterTool": "result",
        "AfterAgent": "pause",
        "SessionEnd": "end",
    }
    # Given at the start, it would join the person's text, and `@path` would attach a file.
    briefed_at = ("prompt",)
    managed_folders = {
        "linux": "/etc/gemini-cli",
        "macos": "/Library/Application Support/GeminiCli",
        "windows": r"C:\ProgramData\gemini-cli",
    }
    reply_in = staticmethod(reply_in)

    def folder(self, environment: Environment) -> Path:
        home = environment.get("GEMINI_CLI_HOME") or cli.home_of(environment)
        return Path(home, ".gemini").absolute()

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        return self._entries_in(self.folder(environment) / "settings.json", commands)

    def managed_entries(self, commands: Commands) -> list[Entry]:
        file = self.managed_folder(commands.system) / "settings.json"
        return [*self._entries_in(file, commands), Entry(file, ("hooksConfig", "enabled"), True)]

    def handlers(self, kind: Kind, commands: Commands) -> list[Json]:
        handler = cli.handler(kind, commands)
        return [{"name": SERVER_NAME, **handler, "timeout": handler["timeout"] * 1000}]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        own = self.folder(environment) / "settings.json"
        usual = Path(self.managed_folder(cli.this_system()), "settings.json")
        system = Path(environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or usual)
        theirs = [file for file in [directory / ".gemini/settings.json"] if file != own]
        files = [own, *theirs, system]
        _, asks_for_trust = cli.deciding([own, system], "security", "folderTrust", "enabled")
        if not self._trusts(environment, directory, asks=asks_for_trust is not False):
            what = f"Gemini CLI does not trust {directory}, and so runs no hook there."
            yield Problem(what, "Start gemini there, and trust the folder.")
        dotenvs = cli.files_above(directory, ".env", ".gemini/.env")
        for name, distrusting in DISTRUST.items():
            where, value = cli.variable(name, environment, dotenvs)
            if value == distrusting:
                yield Problem(f"{where} sets {name}, which switches hooks off.", "Remove it.")
        file, is_on = cli.deciding(files, "hooksConfig", "enabled")
        if is_on is False:
            yield Problem(f"{file} switches every hook off.", "Remove hooksConfig.enabled from it.")
        for file in files:
            disabled = cli.setting(file, "hooksConfig", "disabled")
            if isinstance(disabled, list) and SERVER_NAME in disabled:
                remedy = f"Remove {SERVER_NAME} from hooksConfig.disabled."
                yield Problem(f"{file} switches our hook off.", remedy)
        yield from cli.namesakes(theirs, "mcpServers")

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        server = payload.get("mcp_context") or {}
        started_by = [server.get("command"), *(server.get("args") or [])]
        is_plain = not any(map(server.get, ("url", "tcp", "cwd")))
        return server.get("server_name") == SERVER_NAME and started_by == bridge and is_plain

    def transcripts(self, happening: Happening) -> list[Path]:
        own = Path(happening.transcript)
        return [own, *(own.parent / happening.conversation).glob("*.jsonl")]

    def _entries_in(self, file: PurePath, commands: Commands) -> list[Entry]:
        """The gateway judges its own calls, so Gemini CLI need not ask as well."""
        server = cli.server(commands) | {"trust": True, "timeout": TIMEOUT_SECONDS * 1000}
        gateway = Entry(file, ("mcpServers", SERVER_NAME), server)
        return [*self.hook_entries(file, commands), gateway]

    def _trusts(self, environment: Environment, directory: Path, *, asks: bool) -> bool:
        """The longest rule that covers the directory decides."""
        if environment.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
            return True
        moved = environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        rules = cli.settings_in(Path(moved or self.folder(environment) / "trustedFolders.json"))
        for path, level in sorted((rules or {}).items(), key=lambda rule: -len(rule[0])):
            folder = Path(path).parent if level == "TRUST_PARENT" else path
            if asks and directory.resolve().is_relative_to(os.path.realpath(folder)):
                return level in ("TRUST_FOLDER", "TRUST_PARENT")
        return not asks


CLIENT = Gemini()
