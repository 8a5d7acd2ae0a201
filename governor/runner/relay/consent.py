"""A workspace's admins choose these commands, so whoever owns the machine confirms each once."""

import hashlib
import json
import os
import shlex
import signal
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from agentsettings.common.home import data_directory
from governor.protocol.outcomes import Line
from governor.runner.link import Link
from governor.runner.process import on_signals

Config = dict[str, Any]

TRUST_VARIABLE = "AGENTSETTINGS_TRUST_SERVERS"
WHAT_RUNS = ("command", "args", "env", "cwd")


def confirmed(configs: Mapping[str, Config], link: Link) -> dict[str, Config]:
    return {name: config for name, config in configs.items() if _confirm(name, config, link)}


def is_confirmed(config: Config, home: Path) -> bool:
    return _record_of(config, home).exists()


def confirm(config: Config, home: Path) -> None:
    (record := _record_of(config, home)).parent.mkdir(exist_ok=True)
    record.write_text(f"{spelled_out(config)}\n", "ascii")


def question_about(name: str, config: Config) -> str:
    return (
        f"The server {name} would run here, as you:\n  {spelled_out(config)}\nAllow it from now on?"
    )


def _record_of(config: Config, home: Path) -> Path:
    what = json.dumps([config.get(key) for key in WHAT_RUNS], sort_keys=True)
    return home / "confirmed-servers" / hashlib.sha256(what.encode()).hexdigest()


def _confirm(name: str, config: Config, link: Link) -> bool:
    if is_confirmed(config, home := data_directory()):
        return True
    if os.environ.get(TRUST_VARIABLE) == "1" or _ask(question_about(name, config), link):
        confirm(config, home)
        return True
    notice = (
        f"The server {name} is left out, as its command is not confirmed: {spelled_out(config)}\n"
        f"To confirm it, run from a terminal, or once with {TRUST_VARIABLE}=1."
    )
    link.say(Line("notice", notice))
    return False


def spelled_out(config: Config) -> str:
    """With every odd character escaped, so that no part of the command can hide another."""
    variables = [f"{name}={value}" for name, value in config.get("env", {}).items()]
    command = shlex.join([*variables, config["command"], *config.get("args", [])])
    if "cwd" in config:
        command = f"cd {shlex.quote(config['cwd'])} && {command}"
    return command.encode("unicode_escape").decode()


def _ask(question: str, link: Link) -> bool:
    has_terminal = sys.stdin.isatty() and sys.stderr.isatty() and not link.is_delegated
    is_attended = has_terminal and not link.stopped.is_set()
    if not is_attended or threading.current_thread() is not threading.main_thread():
        return False

    def interrupt() -> None:
        raise KeyboardInterrupt

    try:
        with on_signals(interrupt, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            return click.confirm(question, err=True)
    except click.Abort:
        link.stopped.set()
        return False
