"""What Gemini CLI and its fork, Qwen Code, share: a folder of settings, made anew for each run."""

import json
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from governor.protocol.outcomes import Failure
from governor.runner.agents.base import (
    CALL_TIMEOUT_SECONDS,
    TOKEN_VARIABLE,
    Job,
    Transcripts,
    settings_in,
)
from governor.runner.hooks.helper import TIMEOUT_SECONDS

SERVER = {
    "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"},
    "trust": True,
    "timeout": CALL_TIMEOUT_SECONDS * 1000,
}
EXIT_CODES = {41: Failure.LAUNCH, 52: Failure.LAUNCH, 53: Failure.TURNS}
COMMAND = "The user's message follows, after a line that only labels it."
QUIET = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}


def users_settings(folder: Path) -> dict[str, Any]:
    settings = settings_in(file := folder / "settings.json")
    for name in ("security", "model", "ui", "env"):
        if not isinstance(settings.get(name, {}), dict):
            raise click.ClickException(f"Cannot read {file}: “{name}” must be an object.")
    return settings


def untrusted(file: Path, what: str = "") -> click.ClickException:
    """Refuses a checkout's file. Telling the CLI to skip it would switch off our servers too."""
    return click.ClickException(
        f"The CLI would load {what}{file}, which can run commands or send your key elsewhere. "
        "Remove it, or have an admin tick “Trust its checkout” on the project."
    )


def untrusted_folders(job: Job, name: str, theirs: Path) -> list[Path]:
    """The folders of settings that an untrusted checkout may hold for this CLI."""
    folders = [] if job.trusts_checkout else [folder / name for folder in job.checkout]
    return [folder for folder in folders if folder not in {theirs, Path.home() / name}]


def as_command(job: Job, commands: Path, suffix: str, definition: str) -> str:
    """Wraps the prompt in a slash command of ours, because the CLI passes that on untouched.

    In a plain prompt, it replaces @path by that file, even in a run that may not read.
    """
    name = f"task-{secrets.token_hex(3)}"  # A repository's command of this name would win.
    commands.mkdir(exist_ok=True)
    (commands / f"{name}{suffix}").write_text(definition, "utf-8")
    return f"/{name}\n{job.prompt}"


def write_settings(file: Path, settings: Mapping[str, Any]) -> None:
    file.write_text(json.dumps(settings, indent=2), "utf-8")


def context_files(job: Job, own_name: str) -> list[str]:
    """The CLI looks for these in its folder and in the project. The first holds our prompt."""
    return [own_name, "AGENTS.md"] if job.loads("project") else ["AGENTSETTINGS-RUN.md"]


def write_prompt(theirs: Path, ours: Path, own_name: str, job: Job) -> None:
    """Our folder stands in for the user's, so their global instructions are copied into it."""
    files = [theirs / own_name, theirs / "AGENTS.md"] if job.loads("global") else []
    notes = [file.read_text("utf-8-sig", errors="replace") for file in files if file.is_file()]
    # Unescaped, a word that starts with @ would be replaced by the file of that name.
    text = re.sub(r"(?<!\S)@", r"\\@", "\n\n".join([*notes, job.plan["system_prompt"]]))
    (ours / own_name).unlink(missing_ok=True)
    (ours / context_files(job, own_name)[0]).write_text(text, "utf-8")


def base_prompt(variable: str, job: Job) -> dict[str, str]:
    path = job.write_base_prompt()
    return {variable: path} if path else {}


def native_tools(job: Job, names: Mapping[str, list[str]]) -> list[str]:
    return [tool for name in job.plan["native_tools"] for tool in names[name]]


def hook(job: Job) -> dict[str, object]:
    """Neither CLI can be told to refuse when a hook fails, so the command sees to that itself."""
    return {"name": "agentsettings", "command": job.hook.command, "timeout": TIMEOUT_SECONDS * 1000}


def shared_arguments(job: Job) -> list[str]:
    optional = {
        "model": job.plan["model"],
        "resume": job.conversation,
        "output-format": not job.interactive and "stream-json",
    }
    return [
        *(f"--allowed-mcp-server-names={name}" for name in job.servers),
        *(f"--{flag}={value}" for flag, value in optional.items() if value),
        "--approval-mode=default",  # Last, since a list would take in a word that is passed on.
    ]


def latest_session(transcripts: Transcripts) -> str | None:
    ids = [event.get("sessionId") for event in transcripts.new_events()]
    return next((each for each in reversed(ids) if isinstance(each, str)), None)
