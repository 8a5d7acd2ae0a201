"""Claude Code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from governor.protocol.machines import SERVER_NAME
from governor.runner.dialects.claude import HOOKS_ON, ClaudeDialect, reply_in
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

# Of one hook's context the model gets 10,000 characters, so several hooks share the prompt.
PARTS, PART_LENGTH = 8, 9_900
SHELL_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
CHECKOUTS_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
# In the other modes nobody is watching, a model answers, or a yes could outrank its own refusal.
ASKING_MODES = {"default", "acceptEdits"}


class Claude(cli.Cli):
    name, dialect = "claude", ClaudeDialect()
    briefed_at = ("start", "prompt")
    managed_folders = {
        "linux": "/etc/claude-code",
        "macos": "/Library/Application Support/ClaudeCode",
        "windows": r"C:\Program Files\ClaudeCode",
    }
    reply_in = staticmethod(reply_in)

    def folder(self, environment: Environment) -> Path:
        moved = environment.get("CLAUDE_CONFIG_DIR")
        return Path(moved or cli.home_of(environment) / ".claude").absolute()

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        settings = self.folder(environment) / "settings.json"
        server = {"type": "stdio", **cli.server(commands), "timeout": TIMEOUT_SECONDS * 1000}
        return [
            *self.hook_entries(settings, commands),
            # The gateway judges these calls, so Claude Code need not ask as well.
            Entry(settings, ("permissions", "allow"), f"mcp__{SERVER_NAME}", joins_list=True),
            Entry(self._state_file(environment), ("mcpServers", SERVER_NAME), server),
        ]

    def managed_entries(self, commands: Commands) -> list[Entry]:
        """Without the gateway, since a managed list of servers shuts out all of a person's own."""
        file = self.managed_folder(commands.system) / "managed-settings.d/agentsettings.json"
        switches = [Entry(file, ("env", name), value) for name, value in HOOKS_ON.items()]
        return [*self.hook_entries(file, commands), *switches]

    def handlers(self, kind: Kind, commands: Commands) -> list[Json]:
        closed = {"onFailure": "block"} if kind in cli.BLOCKING else {}
        parts = [[], *([str(part)] for part in range(2, PARTS + 1) if kind == "start")]
        return [_handler(kind, commands, part) | closed for part in parts]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        files = self._settings_files(environment, directory)
        policies = self._policy_files(environment)
        if not any(map(cli.has_our_hook, policies)):
            file, is_off = cli.deciding(files, "disableAllHooks")
            if is_off:
                yield Problem(f"{file} switches every hook off.", "Remove disableAllHooks from it.")
            file, is_off = cli.deciding(policies, "allowManagedHooksOnly")
            if is_off:
                yield Problem(f"{file} allows only managed hooks.", cli.ASK_FOR_MANAGED)
        file, is_off = cli.deciding(policies, "disableAllHooks")
        if is_off:
            yield Problem(f"{file} switches every hook off.", "Ask its administrator to lift that.")
        for name in HOOKS_ON:
            file, value = cli.deciding([*files, *policies], "env", name)
            if cli.is_on(value if file else environment.get(name)):
                where = file or "Your environment"
                yield Problem(f"{where} sets {name}, which switches hooks off.", "Remove it.")
        file, prefix = cli.deciding(files, "env", SHELL_PREFIX)
        if (prefix or environment.get(SHELL_PREFIX)) and not any(map(cli.has_our_hook, policies)):
            what = f"{file or 'Your environment'} sets {SHELL_PREFIX}, which could skip the hook."
            yield Problem(what, f"Remove it. Or: {cli.ASK_FOR_MANAGED}")
        if (servers := policies[0].with_name("managed-mcp.json")).exists():
            remedy = "Ask its administrator to use allowedMcpServers instead."
            yield Problem(f"{servers} shuts out the gateway's tools.", remedy)
        yield from cli.namesakes(cli.files_above(directory, ".mcp.json"), "mcpServers")

    def sent(self, payload: Json) -> bool:
        """Cursor names its version, and VS Code and Copilot CLI stamp their payloads."""
        return not payload.keys() & {"cursor_version", "timestamp"}

    def happening(self, payload: Json) -> Happening:
        happening = super().happening(payload)
        part = next(iter(payload.get("hook", {}).get("arguments", [])), 1)
        can_prompt = happening.kind == "call" and self._can_prompt(payload)
        return replace(happening, part=int(part), can_prompt=can_prompt)

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        server = payload.get("mcp_server") or {}
        return (server.get("name"), server.get("source")) == (SERVER_NAME, "user")

    def briefing(self, happening: Happening, prompt: str) -> Json | None:
        if happening.kind != "start":
            return super().briefing(happening, prompt)
        parts = _parts_of(prompt)
        text = parts[happening.part - 1] if happening.part <= len(parts) else ""
        if text and len(parts) > 1:  # They arrive in any order.
            text = f"[Your instructions, part {happening.part} of {len(parts)}]\n{text}"
        return super().briefing(happening, text)

    def notes(self, prompt: str) -> list[str]:
        if _length(_parts_of(prompt)[-1]) <= PART_LENGTH:
            return []
        return [
            f"Claude Code takes about {PARTS * PART_LENGTH:,} characters of a prompt. "
            "It gave the model the end of this one as a file to read."
        ]

    def transcripts(self, happening: Happening) -> list[Path]:
        own = Path(happening.transcript)
        return [own, *own.with_suffix("").glob("subagents/**/*.jsonl")]

    def _can_prompt(self, payload: Json) -> bool:
        """Only at its own terminal, and if no other hook could answer in the person's place."""
        environment = cli.environment_of(payload)
        project = environment.get("CLAUDE_PROJECT_DIR") or payload["cwd"]
        return (
            environment.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"
            and environment.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
            and payload.get("permission_mode") in ASKING_MODES
            and not any(
                cli.setting(file, "hooks", "PermissionRequest")
                for file in [
                    *self._settings_files(environment, project),
                    *self._policy_files(environment),
                    *self.folder(environment).glob("plugins/cache/*/*/*/hooks/hooks.json"),
                ]
            )
        )

    def _policy_files(self, environment: Environment) -> list[Path]:
        """An admin's. The last is a copy of what the organisation serves."""
        managed = Path(self.managed_folder(cli.this_system()))
        parts = sorted(managed.glob("managed-settings.d/*.json"))
        served = self.folder(environment) / "remote-settings.json"
        return [managed / "managed-settings.json", *parts, served]

    def _settings_files(self, environment: Environment, directory: Path | str) -> list[Path]:
        """Later ones outrank earlier ones."""
        own, usual = self.folder(environment), cli.home_of(environment) / ".claude"
        above = cli.files_above(directory, *CHECKOUTS_SETTINGS)
        return [own / "settings.json", *(file for file in above if file.parent not in {own, usual})]

    def _state_file(self, environment: Environment) -> Path:
        folder = environment.get("CLAUDE_CONFIG_DIR") or cli.home_of(environment)
        return Path(folder, ".claude.json").absolute()


def _handler(kind: Kind, commands: Commands, arguments: list[str]) -> Json:
    """A managed hook starts with no shell, since a person's shell prefix could skip it.

    The person's own stays a line for the shell, because Cursor and VS Code read it too.
    """
    handler = cli.handler(kind, commands, *arguments)
    if "--managed" in commands.hook:
        return handler | {"command": commands.hook[0], "args": [*commands.hook[1:], *arguments]}
    return handler | ({"shell": "powershell"} if commands.system == "windows" else {})


def _parts_of(prompt: str) -> list[str]:
    """Cut between lines where that wastes little. The last part has whatever is left."""
    parts: list[str] = []
    while len(parts) < PARTS - 1 and _length(prompt) > PART_LENGTH:
        units = prompt[:PART_LENGTH].encode("utf-16-le", "replace")[: 2 * PART_LENGTH]
        most = len(units.decode("utf-16-le", "ignore"))
        end = prompt.rfind("\n", most - 500, most) + 1 or most
        parts.append(prompt[:end])
        prompt = prompt[end:]
    return [*parts, prompt]


def _length(text: str) -> int:
    """As JavaScript counts it."""
    return len(text.encode("utf-16-le", "replace")) // 2


CLIENT = Claude()
