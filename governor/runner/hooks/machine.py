"""This machine, as the analysis of a call sees it."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Self

from agentsettings.common.home import data_directory
from profiles.policy.machine import Machine

MAX_GLOB_ENTRIES = 20_000
GIT_SECONDS = 5
WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class RealMachine(Machine):
    @classmethod
    def around(cls, checkout: Path) -> Self:
        folders = [tempfile.gettempdir(), *Machine.temporary]
        temporary = dict.fromkeys([*folders, *map(os.path.realpath, folders)])
        root = checkout.resolve().as_posix()
        return cls(
            directory=root,
            checkout=root,
            home=Path.home().as_posix(),
            temporary=tuple(temporary),
            data_directory=data_directory().as_posix(),
        )

    def real_path(self, path: str) -> str:
        with suppress(OSError, ValueError):
            return os.path.realpath(path).replace(os.sep, "/")
        return path

    def expand(self, pattern: str) -> list[str] | None:
        """As a shell does, except that it gives up on a huge tree."""
        start, *parts = pattern.split("/")
        found, budget = [start], MAX_GLOB_ENTRIES
        for part in parts:
            if not WILDCARD.search(part):
                found = [f"{folder}/{part}" for folder in found]
                continue
            if "[:" in part:  # A class such as [[:alpha:]], which `fnmatch` would misread.
                return None
            matches, glob = [], part.replace("[^", "[!")
            for folder in found:
                names = _names_in(f"{folder}/", budget)
                if (budget := budget - len(names) - 1) <= 0:
                    return None
                shown = (name for name in names if part[0] == "." or name[0] != ".")
                matches += [f"{folder}/{name}" for name in shown if fnmatchcase(name, glob)]
            found = matches
        return sorted(filter(os.path.lexists, found))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)  # noqa: PTH112 (`Path` raises for a name that is too long)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113

    def variable(self, name: str) -> str | None:
        """Where TMPDIR is not set, `rm -r $TMPDIR/x` deletes `/x`."""
        return super().variable(name) if os.environ.get(name) else None

    def current_branch(self, directory: str) -> str | None:
        head = git_says(directory, "symbolic-ref", "--quiet", "HEAD")
        return head.removeprefix("refs/heads/") or None

    def push_destination(self, directory: str) -> tuple[str, str] | None:
        if not (branch := self.current_branch(directory)):
            return None
        entries = git_says(directory, "config", "-z", "--get-regexp", r"^(branch|remote|push)\.")
        config = dict(entry.partition("\n")[::2] for entry in entries.split("\0"))
        keys = [f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote"]
        remote = next(filter(None, map(config.get, keys)), "origin")
        mode = config.get("push.default")
        # Each of these can push any number of branches.
        if mode == "matching" or {f"remote.{remote}.push", f"remote.{remote}.mirror"} & set(config):
            return None
        if mode in {"upstream", "tracking"}:
            branch = config.get(f"branch.{branch}.merge", branch).removeprefix("refs/heads/")
        return remote, branch

    def default_branches(self, directory: str, remote: str) -> frozenset[str]:
        """The usual names always count, since an agent can change what is recorded here."""
        prefix = f"refs/remotes/{remote}/"
        head = git_says(directory, "symbolic-ref", "--quiet", f"{prefix}HEAD").removeprefix(prefix)
        return super().default_branches(directory, remote) | ({head} if head else set())


def _names_in(folder: str, most: int) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return [entry.name for entry in islice(entries, most)]
    return []


def git_says(directory: str, *arguments: str) -> str:
    """Only for commands that read a ref or a setting. Those run nothing that a checkout names.

    So they are safe in a checkout that someone else owns, which git would otherwise ignore.
    """
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return subprocess.run(
            ["git", "--no-pager", "-c", "safe.directory=*", "-C", directory, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=GIT_SECONDS,
        ).stdout.removesuffix("\n")
    return ""
