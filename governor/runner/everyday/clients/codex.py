"""Codex. It takes a hook's question for a yes, so every approval waits in the inbox."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from governor.protocol.machines import SERVER_NAME
from governor.runner.dialects.codex import HOOK_FEATURES, CodexDialect, reply_in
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

LONGEST_END_SECONDS = 3
TERMINALS = "unified_exec_tty"


class Codex(cli.Cli):
    name, dialect = "codex", CodexDialect()
    briefed_at = ("start", "prompt")
    managed_folders = {
        "linux": "/etc/codex",
        "macos": "/etc/codex",
        "windows": r"C:\ProgramData\OpenAI\Codex",
    }
    reply_in = staticmethod(reply_in)

    def folder(self, environment: Environment) -> Path:
        moved = environment.get("CODEX_HOME")
        return Path(moved).resolve() if moved else cli.home_of(environment) / ".codex"

    def entries(self, environment: Environment, commands: Commands) -> list[Entry]:
        config, apart = (self.folder(environment) / name for name in ("config.toml", "hooks.json"))
        file = apart if apart.exists() else config  # Codex complains of hooks in both.
        hooks = self.hook_entries(file, commands)
        server = cli.server(commands) | {
            "default_tools_approval_mode": "approve",  # The gateway judges these calls.
            "startup_timeout_sec": cli.BRIEF_SECONDS,
            "tool_timeout_sec": TIMEOUT_SECONDS,
        }
        return [
            *hooks,
            *(Entry(config, *_trust_for(hook, file)) for hook in hooks),
            Entry(config, ("features", TERMINALS), HOOK_FEATURES[TERMINALS]),
            Entry(config, ("mcp_servers", SERVER_NAME), server),
        ]

    def managed_entries(self, commands: Commands) -> list[Entry]:
        file = self.managed_folder(commands.system) / "requirements.toml"
        features = [Entry(file, ("features", name), on) for name, on in HOOK_FEATURES.items()]
        return [*features, *self.hook_entries(file, commands)]

    def handlers(self, kind: Kind, commands: Commands) -> list[Json]:
        handler = cli.handler(kind, commands)
        if kind in cli.BLOCKING:
            handler["onFailure"] = "block"
        if kind in self.briefed_at:
            handler["additionalContextLimit"] = 0  # That is, no limit.
        if kind == "end":
            handler["timeout"] = LONGEST_END_SECONDS
        return [handler]

    def problems(self, environment: Environment, directory: Path) -> Iterator[Problem]:
        config = self.folder(environment) / "config.toml"
        theirs = self._checkouts_settings(environment, directory)
        managed = Path(self.managed_folder(cli.this_system()), "requirements.toml")
        for name, wanted in HOOK_FEATURES.items():
            file, value = cli.deciding([config, *theirs, managed], "features", name)
            if file and value != wanted:
                what = "switches every hook off" if wanted else "lets the agent type unjudged"
                yield Problem(f"{file} {what}.", f"Set features.{name} to {json.dumps(wanted)}.")
        if not cli.has_our_hook(managed):
            if cli.setting(managed, "allow_managed_hooks_only"):
                yield Problem(f"{managed} allows only managed hooks.", cli.ASK_FOR_MANAGED)
            if any(self._switched_off(config)):
                yield Problem(f"{config} switches our hook off.", "Switch it on under /hooks.")
        yield from cli.namesakes(theirs, "mcp_servers")

    def happening(self, payload: Json) -> Happening:
        happening = super().happening(payload)
        sub_agents = payload.get("agent_transcript_path")
        return replace(happening, transcript=sub_agents) if sub_agents else happening

    def calls_gateway(self, payload: Json, bridge: list[str]) -> bool:
        """Its payload has only the server's name."""
        if not (tool := self.dialect.mcp_tool(payload)) or tool.server != SERVER_NAME:
            return False
        theirs = self._checkouts_settings(cli.environment_of(payload), payload["cwd"])
        return not cli.may_have_namesake(theirs, "mcp_servers")

    def notes(self, prompt: str) -> list[str]:
        return ["Codex's provider runs its web searches, so they are neither judged nor audited."]

    def _checkouts_settings(self, environment: Environment, directory: Path | str) -> list[Path]:
        own = {self.folder(environment), cli.home_of(environment) / ".codex"}
        found = cli.files_above(directory, ".codex/config.toml")
        return [file for file in found if file.parent.resolve() not in map(Path.resolve, own)]

    def _switched_off(self, config: Path) -> Iterator[bool]:
        for file in (config, config.with_name("hooks.json")):
            for event in self.events:
                for place, group in enumerate(_groups_in(file, event)):
                    if cli.is_our_hook(group):
                        key = _key(file, event, place)
                        yield cli.setting(config, "hooks", "state", key, "enabled") is False


def _trust_for(hook: Entry, file: Path) -> tuple[tuple[str, ...], str]:
    """Codex skips a hook unless its hash is recorded, under its place among the event's hooks."""
    event = hook.keys[-1]
    groups = _groups_in(file, event)
    others = [group for group in groups if not cli.is_our_hook(group)]
    place = groups.index(hook.value) if hook.value in groups else len(others)
    identity = {"event_name": _snake(event), "hooks": [{"async": False, **hook.value["hooks"][0]}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
    return ("hooks", "state", _key(file, event, place), "trusted_hash"), digest


def _groups_in(file: Path, event: str) -> list[object]:
    return groups if isinstance(groups := cli.setting(file, "hooks", event), list) else []


def _key(file: PurePath, event: str, place: int) -> str:
    return f"{file}:{_snake(event)}:{place}:0"


def _snake(event: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()


CLIENT = Codex()
