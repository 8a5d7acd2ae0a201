"""Instruction files, such as AGENTS.md and Cursor's rules, as prompt presets.

A preset is only text. Where a file applies to some paths or tasks, its text starts by saying so.
"""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.checkouts import A_COPY, CLIENT_FOLDER, INSTRUCTIONS, PROSE, matches
from agentsettings.common.text import SLUG_LENGTH, one_line
from profiles.formats.claude import frontmatter, kinds
from profiles.formats.native.library import save_preset
from profiles.formats.notes import Cosmetic, mentioning, naming
from profiles.formats.reading import Destination, Draft, Format, Kind, Skipped, Source
from profiles.formats.sources import SourceFile
from profiles.validators import LONG_TEXT_BYTES

FOR_ITS_FOLDER = re.compile(r"(AGENTS|CLAUDE|GEMINI|QWEN)(\.\w+)?\.md|\.\w+rules")
RULE_FOLDERS = {"rules", "instructions", "steering", ".clinerules"}
NOT_A_KIT = re.compile(r"docs?|documentation|website|src|lib|tests?|.*lint.*")
GLOB_KEYS = ("applyTo", "globs", "paths", "fileMatchPattern")
WHEN_KEYS = ("alwaysApply", "trigger", "inclusion")
SCOPED = re.compile(rb"(\xef\xbb\xbf)?\s*---.*\n((?!---).*\n)*?(applyTo|globs|alwaysApply) *:")
BEHAVIOUR_KEYS = {"excludeAgent", "exclude", "excludes", "tools", "model", "hooks"}
EVERY_FILE = {"*", "**", "**/*"}

CODE = r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]*`"
MENTION = re.compile(rf"{CODE}|(?<!\S)@(?P<path>[\w~./-]*[\w-])", re.MULTILINE)
# Not a person, a package or a decorator, which also start with @.
A_FILE = re.compile(r"[~.]*/.+|README|.+\.(mdc?|txt|json|ya?ml|toml|[jt]sx?|py|sh|sql|rst)")
MOST_HOPS = 4


def recognises(file: SourceFile) -> bool:
    name, folders = file.location.name, [part.lower() for part in file.location.parent.parts]
    nearest = next((f for f in reversed(folders) if f in {*kinds.BY_FOLDER, *RULE_FOLDERS}), "")
    in_agents = kinds.BY_FOLDER.get(nearest) == kinds.AGENT
    if _is_named_so(name):
        return True
    if file.suffix != ".md" or name.lower() == "readme.md" or name.endswith(".agent.md"):
        return False
    return nearest in RULE_FOLDERS or (not in_agents and bool(SCOPED.match(file.content[:4096])))


def read(source: Source, into: Destination) -> list[Draft]:
    file, notes = source.file, list[str]()
    keys, body = _split(file)
    _require_instructions(file, keys, into)
    if not body:
        raise Skipped("It has no instructions.")

    includes = _Includes(into)
    text = includes.expanded(file, body)
    if scope := " ".join(_scope(file, keys)):
        text = f"{scope}\n\n{text}"
        notes.append(Cosmetic(f"Its text starts with when it applies: “{scope}”"))
    notes += mentioning("It takes in the files that it includes with @", includes.taken)
    notes += naming("These files that it names with @ are not in its text", includes.missing)
    rest = [key for key in keys if key not in {*GLOB_KEYS, *WHEN_KEYS, "description"}]
    notes += naming("Not carried over", (key for key in rest if key in BEHAVIOUR_KEYS))
    notes += mentioning("Labels left out", (key for key in rest if key not in BEHAVIOUR_KEYS))

    name = _name(file.place)
    first = into.instruction_texts.setdefault(text, file)
    is_new = not into.actor.workspace.presets.filter(name=name).exists()
    if first is not file and is_new:
        raise Skipped(A_COPY, f"{first.path} already has the same text.")
    # Its client adds it to its own prompt. Importing again undoes no admin's other choice.
    save = partial(save_preset, into.actor, name, text, keeps_cli_prompt=is_new or None)
    return [Draft(name, save, notes)]


def _is_named_so(name: str) -> bool:
    """Case counts in AGENTS.md and its like: `agents/claude.md` is an agent called Claude."""
    is_lookalike = re.match(r"(agents|claude|gemini|qwen)\.md$", name, re.IGNORECASE)
    return bool(FOR_ITS_FOLDER.fullmatch(name)) if is_lookalike else matches(INSTRUCTIONS, name)


def _split(file: SourceFile) -> tuple[dict[str, Any], str]:
    """An AGENTS.md has no front matter of its own, so its first `---` may only be a line."""
    text = file.text()
    try:
        return frontmatter.split(text) or ({}, text.strip())
    except ValidationError:
        if re.search(rf"(?m)^({'|'.join(GLOB_KEYS + WHEN_KEYS)}) *:", text):
            raise
        return {}, text.strip()


def _require_instructions(file: SourceFile, keys: dict[str, Any], into: Destination) -> None:
    """A linter's manual has a folder of rules too."""
    if _is_named_so(file.location.name) or keys.keys() & {*GLOB_KEYS, *WHEN_KEYS}:
        return
    folders = file.place.parts[1:-1]
    if any(map(CLIENT_FOLDER.fullmatch, folders)) or not any(map(NOT_A_KIT.fullmatch, folders)):
        return
    rules = [folder for folder in file.location.parents if folder.name.lower() in RULE_FOLDERS]
    if not any(f.parent / name in into.folders for f in rules for name in ("agents", "skills")):
        raise Skipped(
            "It is among a manual's or a program's rules, and does not look meant for an agent."
        )


def _scope(file: SourceFile, keys: dict[str, Any]) -> Iterator[str]:
    """Sentences that say when the file applies. None, if it always does."""
    if folder := _folder_it_governs(file.place):
        yield f"These instructions are only for work in `{folder}/`."
    globs = [glob for key in GLOB_KEYS for glob in _globs(keys.get(key, ""))]
    stated = {str(keys[key]).lower().partition("#")[0].strip() for key in WHEN_KEYS if key in keys}
    if stated & {"true", "always", "always_on"}:
        return
    if globs and "manual" not in stated:
        if EVERY_FILE.isdisjoint(globs):
            listed = ", ".join(f"`{glob}`" for glob in globs)
            yield f"Follow these instructions only when working with files that match {listed}."
    # Cursor and Copilot do not load these by themselves. Claude Code loads every rule.
    elif stated or file.location.name.lower().endswith((".mdc", ".instructions.md")):
        topic = "" if "manual" in stated else one_line(str(keys.get("description", "")))
        if topic:
            yield f"Follow these instructions only when this fits the task: {topic}"
        else:
            title = file.location.name.partition(".")[0]
            yield f"Follow these instructions only when asked for “{title}”."


def _folder_it_governs(place: PurePosixPath) -> str:
    folders = place.parts[1:-1]
    client = next((n for n, name in enumerate(folders) if CLIENT_FOLDER.fullmatch(name)), None)
    if client is None and not FOR_ITS_FOLDER.fullmatch(place.name):
        return ""
    return "/".join(folders[:client])


def _globs(value: Any) -> list[str]:
    """From a list, or from text with commas. Cursor's are often not valid YAML, so arrive raw."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    text = re.sub(r"\s#.*", "", text).strip()
    text = re.sub(r"(^| )- ", ",", text[1:-1] if text[:1] + text[-1:] == "[]" else text)
    globs = (glob.strip(" \"'") for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", text))
    return [glob for glob in globs if glob not in {"", "null", "~"}]


def _name(place: PurePosixPath) -> str:
    """Its path from its checkout's folder on. One too long keeps its ends, and gains a checksum."""
    name = one_line(str(place))
    if len(name) <= SLUG_LENGTH:
        return name
    return f"{name[:16]}…{name[-38:]} {zlib.crc32(name.encode()):08x}"


class _Includes:
    """Writes out `@path`, as the clients do, for texts that are in this import and fit."""

    def __init__(self, into: Destination) -> None:
        self.into, self.size = into, 0
        self.seen: set[str] = set()
        self.taken: list[str] = []
        self.missing: dict[str, None] = {}

    def expanded(self, file: SourceFile, body: str, hops: int = 0) -> str:
        self.seen.add(file.path)
        self.size += len(body.encode())
        appended = []

        def replacement(mention: re.Match[str]) -> str:
            if not mention["path"] or (text := self._text(file, mention["path"], hops)) is None:
                return mention[0]
            start, end = mention.span()
            if body[start - 1 : start] in {"", "\n"} and body[end : end + 1] in {"", "\n"}:
                return text
            appended.append(f"Contents of {mention['path']}:\n\n{text}")
            return mention[0]

        return "\n\n".join([MENTION.sub(replacement, body), *appended])

    def _text(self, file: SourceFile, path: str, hops: int) -> str | None:
        if not A_FILE.fullmatch(path):
            return None
        included = self.into.file_named_by(file, path) if matches(PROSE, path) else None
        if included and included.path in self.seen:
            return None
        room = LONG_TEXT_BYTES - self.size - 1024  # The rest is for our own sentences.
        if not included or hops == MOST_HOPS or len(included.content) > room:
            self.missing[path] = None
            return None
        self.taken.append(path)
        included.companion_text(path)
        return self.expanded(included, _split(included)[1], hops + 1)


FORMAT = Format(Kind.PRESET, recognises, read)
