"""Qwen Code. It does not tell a hook whether anyone is there, so approvals wait in the inbox."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from governor.protocol.machines import SERVER_NAME
from governor.runner.dialects.qwen import HOOKS_ON, LONGEST_IDLE_MS, QwenDialect, reply_in
from governor.runner.everyday.clients import cli
from governor.runner.everyday.clients.base import Commands, Entry, Environment, Kind, Problem
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.program import TIMEOUT_SECONDS

CHECKOUTS_SERVERS = (".qwen/settings.json", ".mcp.json")
# What it ignores in a checkout's `.env`. A list of these replaces its own, which is the first two.
IGNORED_VARIABLES = ["DEBUG", "DEBUG_MODE", *HOOKS_ON]


class Qwen(cli.Cli):
    name, dialect = "qwen", QwenDialect()
    briefed_at = ("start", "prompt")
    managed_folders = {
        "linux": "/etc/qwen-code",
        "macos": "/Library/Application Support/QwenCode",
        "windows": r"C:\ProgramData\qwen-code",
    }
    reply_in = staticmethod(reply_in)

    def folder(self, environment: Environment) -> Path:
        moved = environment.get("QWEN_HOME") or "~/.qwen"
        return cli.home_of(environment) / moved[2:] if moved[:2] == "~/" else Path(moved).absolute()

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        return self._entries_in(self.folder(environment) / "settings.json", commands)

    def managed_entries(self, commands: Commands) -> list[Entry]:
        file = self.managed_folder(commands.system) / "settings.json"
        return [*self._entries_in(file, commands), Entry(file, ("disableAllHooks",), False)]

    def handlers(self, kind: Kind, commands: Commands) -> list[Json]:
        """A timeout of 1,000 or more is in milliseconds."""
        handler = cli.handler(kind, commands)
        shell = {"shell": "powershell"} if commands.system == "windows" else {}
        return [{"name": SERVER_NAME, **handler, "timeout": handler["timeout"] * 1000, **shell}]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        usual = Path(self.managed_folder(cli.this_system()), "settings.json")
        system = Path(environment.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or usual)
        files = [self.folder(environment) / "settings.json", directory / ".qwen/settings.json"]
        file, is_off = cli.deciding([*files, system], "disableAllHooks")
        if is_off:
            yield Problem(f"{file} switches every hook off.", "Remove disableAllHooks from it.")
        dotenvs = [self.folder(environment) / ".env", *cli.files_above(directory, ".qwen/.env")]
        for name in HOOKS_ON:
            sources = [cli.variable(name, environment, dotenvs), cli.deciding(files, "env", name)]
            for where in (where for where, value in sources if cli.is_on(value)):
                yield Problem(f"{where} sets {name}, which switches hooks off.", "Remove it.")
        yield from cli.namesakes(self._checkouts_servers(environment, directory), "mcpServers")

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        """Its payload has only the server's name."""
        if not (tool := self.dialect.mcp_tool(payload)) or tool.server != SERVER_NAME:
            return False
        theirs = self._checkouts_servers(cli.environment_of(payload), payload["cwd"])
        return not cli.may_have_namesake(theirs, "mcpServers")

    def _entries_in(self, file: PurePath, commands: Commands) -> list[Entry]:
        server = cli.server(commands) | {
            "trust": True,  # The gateway judges these calls.
            "timeout": TIMEOUT_SECONDS * 1000,
            "discoveryTimeoutMs": cli.BRIEF_SECONDS * 1000,
        }
        return [
            *self.hook_entries(file, commands),
            Entry(file, ("mcpServers", SERVER_NAME), server),
            Entry(file, ("mcp", "toolIdleTimeoutMs"), LONGEST_IDLE_MS),
            *(
                Entry(file, ("advanced", "excludedEnvVars"), name, joins_list=True)
                for name in IGNORED_VARIABLES
            ),
        ]

    def _checkouts_servers(self, environment: Environment, directory: Path | str) -> list[Path]:
        own = {self.folder(environment), cli.home_of(environment) / ".qwen"}
        found = cli.files_above(directory, *CHECKOUTS_SERVERS)
        return [file for file in found if file.parent.resolve() not in map(Path.resolve, own)]


CLIENT = Qwen()
