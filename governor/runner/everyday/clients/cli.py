"""What Claude Code, Codex, Gemini CLI and Qwen Code have in common as clients."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, ClassVar

import json5

from governor.protocol.machines import SERVER_NAME
from governor.protocol.outcomes import Request
from governor.runner.dialects.transcripts import Reply, model_in
from governor.runner.dialects.usage import new_requests
from governor.runner.everyday.clients.base import (
    Client,
    Commands,
    Entry,
    Environment,
    Happening,
    Kind,
    Problem,
    System,
)
from governor.runner.hooks import program
from governor.runner.hooks.dialect import Json
from governor.runner.hooks.program import FAILED, TIMEOUT_SECONDS

# At the others, a refusal would keep the agent from ever ending its turn.
BLOCKING = {"prompt", "call", "result"}
BRIEF_SECONDS = 60
VERSION_SECONDS = 20
ASK_FOR_MANAGED = "Ask its administrator to install the files of `agentsettings connect --managed`."


class Cli(Client):
    events: ClassVar[Mapping[str, Kind]] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "call",
        "PostToolUse": "result",
        "SubagentStop": "pause",
        "Stop": "pause",
        "SessionEnd": "end",
    }
    briefed_at: ClassVar[tuple[Kind, ...]] = ("start",)
    """The events whose reply reaches the model. A prompt serves if the start was missed."""
    managed_folders: ClassVar[Mapping[System, str]]

    @abstractmethod
    def folder(self, environment: Environment) -> Path:
        """Where the person's own settings are."""

    @abstractmethod
    def handlers(self, kind: Kind, commands: Commands) -> list[Json]:
        """The hooks for one event."""

    @abstractmethod
    def reply_in(self, event: Json) -> Reply | None: ...

    def transcripts(self, happening: Happening) -> Iterable[Path]:
        """The conversation's own, and its sub-agents'."""
        return [Path(happening.transcript)]

    def is_installed(self, environment: Environment) -> bool:
        return self._program(environment) is not None or self.folder(environment).is_dir()

    def version(self, environment: Environment) -> str:
        """From its npm package if it has one, since starting it is slow and leaves files."""
        if not (found := self._program(environment)):
            return ""
        for package in files_above(Path(found).resolve().parent, "package.json"):
            if setting(package, "bin", self.name):
                return _version_in(str(setting(package, "version")))
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(
                [found, "--version"],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=VERSION_SECONDS,
            )
            return _version_in(said.stdout.decode(errors="replace"))
        return ""

    def managed_folder(self, system: System) -> PurePath:
        flavour = PureWindowsPath if system == "windows" else PurePosixPath
        return flavour(self.managed_folders[system])

    def hook_entries(self, file: PurePath, commands: Commands) -> list[Entry]:
        """With no matcher, a hook is run for every tool."""
        return [
            Entry(file, ("hooks", event), {"hooks": self.handlers(kind, commands)}, joins_list=True)
            for event, kind in self.events.items()
        ]

    def happening(self, payload: Json) -> Happening:
        return Happening(
            kind=self.events[payload["hook_event_name"]],
            conversation=payload["session_id"],
            directory=payload["cwd"],
            transcript=payload.get("transcript_path") or "",
            model=model_in(payload.get("model")),
            call_id=payload.get("tool_use_id") or "",
        )

    def briefing(self, happening: Happening, prompt: str) -> Json | None:
        if happening.kind not in self.briefed_at:
            return None
        event = next(name for name, kind in self.events.items() if kind == happening.kind)
        output = {"hookEventName": event, "additionalContext": prompt}
        return {"hookSpecificOutput": output} if prompt else {}

    def stopping(self, happening: Happening, reason: str) -> Json:
        match happening.kind:
            case "call":
                return self.dialect.answering({"effect": "deny", "reason": reason})
            case "prompt":
                return {"decision": "block", "reason": reason}
        return {"systemMessage": reason} if happening.part == 1 else {}

    def usage(self, happening: Happening, progress: Json) -> list[Request]:
        files = self.transcripts(happening) if happening.transcript else []
        idle = happening.kind in {"pause", "end"}
        return new_requests(files, self.reply_in, progress, idle=idle)

    def _program(self, environment: Environment) -> str | None:
        return shutil.which(self.name, path=environment.get("PATH", ""))


def handler(kind: Kind, commands: Commands, *arguments: str) -> Json:
    """A hook as a line for the shell, which on Windows is PowerShell.

    Where it can refuse, it does so even if Python cannot start, and waits as long as an approval.
    """
    words, code = [*commands.hook, *arguments], 2 if kind in BLOCKING else 1
    if commands.system == "windows":
        quoted = " ".join("'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", w) + "'" for w in words)
        failing = f"[Console]::Error.WriteLine('{FAILED}'); exit {code}"
        line = f"try {{ & {quoted} }} catch {{}}; if ($LASTEXITCODE -ne 0) {{ {failing} }}"
    else:
        # With no braces, since Codex uses the person's own shell, which may be fish.
        line = f"{shlex.join(words)} || /bin/sh -c 'echo {FAILED} >&2; exit {code}'"
    seconds = TIMEOUT_SECONDS if kind in BLOCKING else BRIEF_SECONDS
    return {"type": "command", "command": line, "timeout": seconds}


def is_our_hook(settings: object) -> bool:
    """By its words, since the paths in it differ between installs."""
    return any(words in str(settings) for words in (FAILED, program.__name__))


def has_our_hook(file: Path) -> bool:
    return is_our_hook(setting(file, "hooks"))


def this_system() -> System:
    systems: dict[str, System] = {"darwin": "macos", "win32": "windows"}
    return systems.get(sys.platform, "linux")


def server(commands: Commands) -> Json:
    return {"command": commands.bridge[0], "args": commands.bridge[1:]}


def home_of(environment: Environment) -> Path:
    return Path(environment.get("USERPROFILE") or environment.get("HOME") or Path.home())


def environment_of(payload: Json) -> Environment:
    environment: Environment = payload.get("hook", {}).get("environment", {})
    return environment


def files_above(directory: Path | str, *names: str) -> list[Path]:
    """Those that exist in the directory or above it, the nearest last."""
    folders = [*reversed(Path(directory).parents), Path(directory)]
    return [file for folder in folders for name in names if (file := folder / name).is_file()]


def settings_in(file: Path) -> Json | None:
    """A file's JSON or TOML. It is empty if there is no file, and None if it cannot be read."""
    try:
        text = file.read_text("utf-8-sig") if file.is_file() else ""
        if file.suffix == ".toml" or not text.strip():
            return tomllib.loads(text)
        with suppress(ValueError):  # The parser that takes comments is far slower.
            return dict(json.loads(text))
        return dict(json5.loads(text))
    except (OSError, ValueError, TypeError, RecursionError):
        return None


def setting(file: Path, *keys: str) -> Any:
    value: Any = settings_in(file)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def deciding(files: Iterable[Path], *keys: str) -> tuple[Path | None, Any]:
    """The last of the files that has this setting, and its value there."""
    found = [(file, value) for file in files if (value := setting(file, *keys)) is not None]
    return found[-1] if found else (None, None)


def may_have_namesake(files: Iterable[Path], key: str) -> bool:
    """Whether these settings could give a server whose tools are named as ours are."""
    for settings in map(settings_in, files):
        if settings is None or not isinstance(servers := settings.get(key, {}), dict):
            return True
        if any(re.fullmatch(rf"{SERVER_NAME}([\W_]{{2}}.*|[\W_])?", name) for name in servers):
            return True
    return False


def namesakes(files: Iterable[Path], key: str) -> Iterator[Problem]:
    for file in files:
        if may_have_namesake([file], key):
            what = f"{file} cannot be read, or has a server that could pass for {SERVER_NAME}."
            yield Problem(what, "Mend the file, or rename that server.")


def variable(name: str, environment: Environment, files: Iterable[Path]) -> tuple[object, str]:
    """Where it is set and to what. The environment outranks `.env` files, and the last the rest."""
    if name in environment:
        return "Your environment", environment[name]
    for file in reversed(list(files)):
        with suppress(OSError):
            text = file.read_text("utf-8-sig", errors="replace")
            if found := re.findall(rf"""(?m)^[ \t]*(?:export +)?{name} *[=:] *["']?(\w*)""", text):
                return file, found[-1]
    return None, ""


def is_on(value: object) -> bool:
    """As the CLIs read a switch in their environment."""
    return str(value).lower() in {"1", "true", "yes", "on"}


def _version_in(text: str) -> str:
    return found[0] if (found := re.search(r"\d+(\.\d+){1,3}(-[\w.]{0,20}\w)?", text)) else ""
