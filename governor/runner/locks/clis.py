"""Locks for a run that has no runner's sandbox, in the settings of Claude Code and of Codex.

Codex runs every command in its sandbox. Claude Code's is off by default, and cuts commands off
from localhost and from `.git/config`. So on Linux, files alone get a thinner one of ours.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from glob import glob
from pathlib import Path
from typing import Any

from agentsettings.common.bubblewrap import working_bubblewrap
from governor.runner.hooks.program import FAILED
from governor.runner.locks.files import LockedFiles, Mount, covering, is_within, read_only
from governor.runner.locks.git import ignoring
from profiles.policy.locks import EVERY_HOST, Denial, rule_against_host

ONLY_THE_HOOK = "Only the hook holds them, and it does not see what a program does."
# Both CLIs take only a whole name, or all the names under one.
PLAIN_HOST = re.compile(r"(\*\.)?[^*]+")
GLOB = re.compile(r"[][*?{}]")
# Everything stays as it is, except that root cannot take a mount away or look round it.
THIN = ["--dev-bind", "/", "/"]
THIN_FOR_ROOT = ["--cap-drop", "CAP_SYS_ADMIN", "--cap-drop", "CAP_SYS_PTRACE"]
SSH_SETTINGS = Path("/etc/ssh/ssh_config")
# Where these do not exist, Claude Code's sandbox puts devices, which `git add -A` then fails on.
CLAUDES_PLACEHOLDERS = [
    ".bash_profile", ".bashrc", ".claude", ".gitconfig", ".gitmodules", ".idea", ".mcp.json",
    ".profile", ".ripgreprc", ".vscode", ".zprofile", ".zshrc",
]  # fmt: skip


@dataclass(frozen=True)
class Wanted:
    """What a CLI's own sandbox should hold."""

    files: LockedFiles = field(default_factory=LockedFiles)
    hosts: Sequence[Denial] = ()
    is_an_admins: bool = False
    """Some of it comes from other rules than the starter ones, and so may cost convenience."""

    def __bool__(self) -> bool:
        return bool(self.files or self.hosts)


@dataclass(frozen=True)
class Given:
    sandbox: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    """What is not held, for the run's output."""


def for_codex(wanted: Wanted, hidden: Sequence[Path], *, has_network: bool) -> Given:
    """A permission profile's `filesystem` and `network`. Its domains need `network_proxy` on."""
    unwritable = [path for path in wanted.files.unwritable if not is_within(path, hidden)]
    # It takes a glob only to deny, and a deeper entry would open a denied folder again.
    files = {str(path): "read" for path in unwritable if not GLOB.search(str(path))}
    notices = [
        f"Codex's sandbox cannot name {path}. {ONLY_THE_HOOK}"
        for path in unwritable
        if str(path) not in files
    ]
    files |= {_as_glob(path): "deny" for path in wanted.files.unreadable}
    network: dict[str, Any] = {"enabled": has_network}
    if has_network and wanted.hosts:
        allowed, denied, unsaid = _domains(wanted.hosts)
        domains = dict.fromkeys(allowed, "allow") | dict.fromkeys(denied, "deny")
        network |= {"domains": domains, "allow_local_binding": True}
        notices += unsaid
    files |= {str(path): "deny" for path in hidden}
    return Given({"filesystem": files, "network": network}, notices=tuple(notices))


def for_claude(
    wanted: Wanted, scratch: Path, environment: Mapping[str, str], *, is_on: bool
) -> Given:
    """`is_on` if someone has set its sandbox up already. Then we only ever tighten it."""
    files, (allowed, denied, notices) = wanted.files, _domains(wanted.hosts)
    denials = {
        "denyRead": [_as_glob(path) for path in files.unreadable],
        "denyWrite": [_as_glob(path) for path in [*files.unreadable, *files.unwritable]],
    }
    network: dict[str, Any] = {"deniedDomains": denied}
    if allowed != [EVERY_HOST]:
        network |= {"allowedDomains": allowed, "strictAllowlist": True}
    sandbox: dict[str, Any] = {"filesystem": denials, "network": network}

    is_mac = sys.platform == "darwin"
    bubblewrap = working_bubblewrap(THIN + THIN_FOR_ROOT * (os.geteuid() == 0))
    can_run = is_mac or bool(bubblewrap and shutil.which("socat"))
    if can_run and (is_on or wanted.hosts or (is_mac and wanted.is_an_admins)):
        sandbox |= {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
        if not is_on:  # It should refuse nothing that the rules allow.
            sandbox |= {"autoAllowBashIfSandboxed": False, "credentials": {"preset": "none"}}
            denials["allowWrite"] = ["/"]
            network |= {"allowedDomains": allowed}
            network |= {"allowAllUnixSockets": True, "allowLocalBinding": True}
        absent = [name for name in CLAUDES_PLACEHOLDERS if not (files.checkout / name).exists()]
        variables = ignoring(files, absent, scratch / "git-ignore", environment)
        return Given(sandbox, variables, tuple(notices))

    notices = []
    if wanted.hosts:
        why = "Claude Code's sandbox needs bubblewrap and socat"
        notices.append(f"{why}, so denied hosts are not locked. {ONLY_THE_HOOK}")
    if files and bubblewrap:
        return Given(sandbox, _thin(bubblewrap, files, scratch, environment), tuple(notices))
    if files:
        why = "Claude Code's sandbox is off" if is_mac else "Bubblewrap cannot run here"
        notices.append(f"{why}, so denied files are not locked. {ONLY_THE_HOOK}")
    return Given(sandbox, notices=tuple(notices))


def _thin(
    bubblewrap: list[str], files: LockedFiles, scratch: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """The variables with which Claude Code hands each command line to a script of ours."""
    shell = _claudes_shell(environment)
    mounts = [*_ssh_settings_as_our_own(scratch), *read_only([scratch.parent.resolve()])]
    mounts += read_only(files.outside(files.unwritable))
    mounts += [*map(covering, files.outside(files.unreadable)), *files.mounts()]
    theirs = environment.get("CLAUDE_CODE_SHELL_PREFIX")
    start = f'{shlex.quote(shell)} -c "$line"' if not theirs else f'{theirs} "$line"'
    lines = [
        "line=$1; set --",
        # A connected machine's hook may be locked away, and would leave this run to ours anyway.
        # A client that the agent starts needs it, and finds this script read-only.
        f"""case $line in *"echo {FAILED} >&2; exit "?"'") [ -w "$0" ] && exit 0; esac""",
        # Its own sandbox has the same files, and allows no other inside it.
        f'[ -z "$SANDBOX_RUNTIME" ] || exec {start}',
        # Bubblewrap would make a file that has gone anew.
        *(f'[ -e {shlex.quote(m[-1])} ] && set -- "$@" {shlex.join(m)}' for m in mounts),
        f'exec {shlex.join(bubblewrap)} "$@" -- {start}',
    ]
    (script := scratch / "locked-shell").write_text("\n".join(lines), errors="surrogateescape")
    # Claude Code takes what follows the last " -" for arguments, even in the middle of a path.
    prefix = "/bin/sh -- " + shlex.quote(str(script)).replace(" -", " ''-")
    variables = {"CLAUDE_CODE_SHELL": shell, "CLAUDE_CODE_SHELL_PREFIX": prefix}
    return variables | ignoring(files, [], scratch / "git-ignore", environment)


def _claudes_shell(environment: Mapping[str, str]) -> str:
    chosen = [environment.get(name, "") for name in ("CLAUDE_CODE_SHELL", "SHELL")]
    usable = [shell for shell in chosen if shell.endswith(("bash", "zsh"))]
    return next(filter(None, map(shutil.which, [*usable, "bash", "zsh"])), "bash")


def _ssh_settings_as_our_own(scratch: Path) -> Iterator[Mount]:
    """In a user's sandbox root's files seem to be nobody's, and ssh stops if it includes one."""
    files = [SSH_SETTINGS]
    for number, file in enumerate(files):
        with suppress(OSError):
            text = file.read_text(errors="surrogateescape")
            for line in re.findall(r"(?im)^\s*include[\s=]+(.*)", text):
                patterns = (str(SSH_SETTINGS.parent / name.strip('"')) for name in line.split())
                found = {Path(name).resolve() for each in patterns for name in glob(each)}  # noqa: PTH207
                files += sorted(found - set(files))
            if number:
                (copy := scratch / f"ssh-{number}").write_text(text, errors="surrogateescape")
                copy.chmod(0o600)
                yield ("--ro-bind", str(copy), str(file))


def _domains(denials: Sequence[Denial]) -> tuple[list[str], list[str], list[str]]:
    """Those to allow, those to deny, and notices of what neither list can say."""
    lists = [denial for denial in denials if EVERY_HOST in denial["patterns"]]
    listed = [host for denial in lists for host in denial["exceptions"]] if lists else [EVERY_HOST]
    listed = [host for host in dict.fromkeys(listed) if not rule_against_host(lists, host)]
    allowed = [host for host in listed if host == EVERY_HOST or PLAIN_HOST.fullmatch(host)]
    notices = [
        f"The CLI's sandbox cannot allow {host}, so commands will not reach it."
        for host in listed
        if host not in allowed
    ]
    denied = []
    for denial in (denial for denial in denials if denial not in lists):
        for host in denial["patterns"]:
            if PLAIN_HOST.fullmatch(host) and not denial["exceptions"]:
                denied.append(host)
            else:
                notices.append(f"The CLI's sandbox cannot deny just {host}. {ONLY_THE_HOOK}")
    return allowed, denied, notices


def _as_glob(path: Path) -> str:
    return GLOB.sub("?", str(path))
