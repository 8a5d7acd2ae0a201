"""Holding the CLI's own tools to a run's skills and their budgets, as `skill.read` is held."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from governor.protocol.skills import DOCUMENT, USE, Use
from governor.runner.hooks.dialect import Call
from governor.runner.skill_folders import PREFIX, Ask, SkillFolders
from profiles.policy.footprint import Footprint
from profiles.policy.machine import Machine

INTERPRETERS = {"python", "node", "sh", "bash", "zsh", "source", ".", "ruby", "perl", "php"}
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
        if call.skill is not None and self.is_only_source and not self._document_of(call):
            return "this run has no such skill. The skill.list tool names those it has"
        if self._document_of(call) and not set(call.change).isdisjoint("@!`"):
            return "a skill's arguments cannot hold @, ! or `. Activate it without them"
        paths = [*_named(footprint, machine), *self._document_of(call)]
        if any(map(self._is_anothers, paths)):
            return NOT_OURS
        if any(Path(path).is_relative_to(self.folders.root) for path in footprint.writes):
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

    def size_shown(self, call: Call, footprint: Footprint) -> int:
        """The most of skills' text that the call can show. Running a script shows none of it."""
        run = {
            posixpath.basename(command.words[0])
            for command in footprint.commands
            if command.program in INTERPRETERS and command.words
        }
        paths = {Path(path) for path in [*footprint.reads, *self._document_of(call)]}
        ours = (path for path in paths if path.is_relative_to(self.folders.root))
        files = {file for path in ours for file in [path, *path.rglob("*")] if file.is_file()}
        return sum(_characters_in(file) for file in files if file.name not in run)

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

    def _is_anothers(self, path: str) -> bool:
        ours = self.folders.root
        within = re.match(rf"{re.escape(ours.parent.as_posix())}/({PREFIX}[^/]*)", path, re.I)
        return bool(within and within[1] != ours.name)

    def _skills_at(self, paths: Iterable[str]) -> set[str]:
        names: set[str] = set()
        for path in map(Path, paths):
            if path.is_relative_to(self.folders.root):
                name = path.relative_to(self.folders.root).parts[1:2]
                is_one = name and name[0] in self.folders.names()
                names.update(name if is_one else self.folders.names())
        return names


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


def _named(footprint: Footprint, machine: Machine) -> list[str]:
    """A footprint does not list the program that is run, nor where `cd` goes, as a file."""
    words = {word for each in footprint.commands for word in (each.folder, *each.words)}
    places = (posixpath.join(machine.directory, word) for word in words if "/" in word)
    return [*footprint.reads, *footprint.writes, machine.directory, *map(machine.real_path, places)]


def _characters_in(file: Path) -> int:
    return len(file.read_bytes().decode(errors="replace"))
