"""Holding the CLI's own tools to a run's skills and their budgets, as `skill.read` is held."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsettings.common.skill_files import text_in
from governor.protocol.skills import DOCUMENT, USE, Use
from governor.runner.hooks.dialect import Call
from governor.runner.skill_folders import PREFIX, Ask, SkillFolders
from profiles.policy.footprint import Footprint
from profiles.policy.machine import Machine

# These run, copy or unpack the files that they are given, and do not print them.
SHOW_NOTHING = {
    ".", "bash", "bun", "dash", "deno", "java", "lua", "node", "perl", "php", "pwsh", "python",
    "Rscript", "ruby", "sh", "source", "ts-node", "tsx", "zsh",
    "cp", "install", "npx", "rsync", "tar", "unzip", "uv", "wc",
}  # fmt: skip
# In a result, these describe it and are not its text.
LABELS = {"type", "mode", "filePath"}
NOT_OURS = "it reaches the skills of another run"
READ_ONLY = "a skill's files cannot be changed. Copy one elsewhere first"
OVER_BUDGET = (
    "the profile's budgets for skills leave {:,} characters for this call. "
    "The skill.read tool gives a long file in parts"
)


@dataclass(frozen=True)
class SkillGuard:
    folders: SkillFolders
    ask: Ask
    is_only_source: bool = False
    """The CLI may activate no other skill. Those can run commands, and switch on hooks."""

    def objection(self, call: Call, footprint: Footprint, machine: Machine, *, whole: bool) -> str:
        """Why the call must be refused, if it must. With `whole`, its result cannot be cut."""
        document = self._document_of(call)
        if call.skill is not None and self.is_only_source and not document:
            return "this run has no such skill. The skill.list tool names those it has"
        if document and not set(call.change).isdisjoint("@!`"):
            return "a skill's arguments cannot hold @, ! or `. Activate it without them"
        if not (paths := self._in_any_runs_folders([*_named(footprint, machine), *document])):
            return ""
        if not all(path.is_relative_to(self.folders.root) for path in paths):
            return NOT_OURS
        if self._in_any_runs_folders(footprint.writes):
            return READ_ONLY
        if not (names := self._skills_at(paths)):
            return ""
        try:
            use = self._use(names, 0)
        except OSError as error:
            return f"its skill could not be checked. {error}"
        if use["gone"]:
            self.folders.remove(*use["gone"])
            return f"this run no longer has the skill {use['gone'][0]}"
        size = self.size_shown(call, footprint)
        needed = size if whole else min(size, 1)
        return OVER_BUDGET.format(use["room"]) if needed > use["room"] else ""

    def may_be_read_by(self, call: Call, directory: str) -> bool:
        """A quick look, so that other calls' footprints are not worked out a second time."""
        return self.folders.root.parent.name in f"{call.arguments}{call.directory}{directory}"

    def size_shown(self, call: Call, footprint: Footprint) -> int:
        """The most of skills' text that the call can show. Running a script shows none of it."""
        named = self._in_any_runs_folders([*footprint.reads, *self._document_of(call)])
        unshown = _only_run_or_copied(footprint) if named else set()
        shown = (path for path in named if path.name not in unshown)
        files = {file for path in shown for file in [path, *path.rglob("*")] if file.is_file()}
        return sum(map(_characters_in, files))

    def charge(self, characters: int) -> int:
        """How many of them the run may have."""
        try:
            return characters and min(characters, self._use([], characters)["room"])
        except OSError:
            return 0

    def _use(self, names: Iterable[str], characters: int) -> Use:
        use: Use = self.ask(USE, {"names": sorted(names), "characters": characters})
        return use

    def _document_of(self, call: Call) -> list[str]:
        is_ours = call.skill and self.is_only_source and call.skill in self.folders.names()
        return [str(self.folders.path / str(call.skill) / DOCUMENT)] if is_ours else []

    def _in_any_runs_folders(self, paths: Iterable[str]) -> set[Path]:
        """Some disks ignore case. Every call comes through here, so it only compares text."""
        runs = self.folders.root.parent
        start = f"{runs.as_posix()}/{PREFIX}".lower()
        inside = (path for path in paths if path.lower().startswith(start))
        return {runs / path[len(runs.as_posix()) + 1 :] for path in inside}

    def _skills_at(self, paths: Iterable[Path]) -> set[str]:
        """A path that is in no one skill may reach them all."""
        ours = set(self.folders.names())
        named = {"".join(path.relative_to(self.folders.root).parts[1:2]) for path in paths}
        return named if named <= ours else ours


def length_of(result: Any) -> int:
    if isinstance(result, dict):
        return sum(length_of(value) for key, value in result.items() if key not in LABELS)
    if isinstance(result, list):
        return sum(map(length_of, result))
    return len(result) if isinstance(result, str) else 0


def cut(result: Any, room: int) -> Any:
    """The result in the same shape, with only its first `room` characters, and why."""
    notice = f"\n[Cut short: {OVER_BUDGET.format(room)}.]"

    def shortened(value: Any) -> Any:
        nonlocal room, notice
        if isinstance(value, dict):
            return {key: each if key in LABELS else shortened(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(shortened, value))
        if not isinstance(value, str):
            return value
        if len(value) <= room:
            room -= len(value)
            return value
        value, room, notice = value[:room] + notice, 0, ""
        return value

    return shortened(result)


def _named(footprint: Footprint, machine: Machine) -> Iterator[str]:
    yield from (*footprint.reads, *footprint.writes, machine.directory)
    # A footprint does not list the program that is run, nor where `cd` or `ls` goes, as a file.
    for command in footprint.commands:
        yield from command.words
        entered = command.words if command.program in {"cd", "pushd"} else ()
        for folder in filter(None, (command.folder, *entered)):
            yield machine.real_path(posixpath.join(machine.directory, folder))


def _only_run_or_copied(footprint: Footprint) -> set[str]:
    """Those files' names, without their folders."""
    quiet, others = set[str](), set[str]()
    for command in footprint.commands:
        if not command.is_wrapper:
            names = quiet if command.program in SHOW_NOTHING else others
            names.update(posixpath.basename(word.rstrip("/")) for word in command.words)
    return quiet - others


def _characters_in(file: Path) -> int:
    """As with `skill.read`, a font or a picture costs nothing."""
    return len(text_in(file.read_bytes()) or "")
