"""The files that hold agents: Markdown, Codex's TOML and OpenCode's JSON."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePosixPath

from django.core.exceptions import ValidationError

from profiles.formats.agents import tools
from profiles.formats.agents.definition import DENIAL_KEY, TOOLS_KEY, Definition, Dialect, Keys
from profiles.formats.agents.dialects import claude, codex, copilot, cursor, gemini, opencode
from profiles.formats.agents.profile import drafts_of
from profiles.formats.claude import frontmatter, kinds
from profiles.formats.reading import Destination, Draft, Format, Kind, Skipped, Source, Unread
from profiles.formats.sources import SourceFile

BY_FOLDER = {
    ".claude": claude.DIALECT,
    ".github": copilot.DIALECT,
    ".copilot": copilot.DIALECT,
    ".cursor": cursor.DIALECT,
    ".gemini": gemini.DIALECT,
    ".qwen": gemini.QWEN,
    ".opencode": opencode.DIALECT,
    "opencode": opencode.DIALECT,
}
COPILOT_SUFFIX = re.compile(r"\.(agent|chatmode)\.md$", re.IGNORECASE)
# Copilot often writes a new agent's file with this fence round it.
FENCED = re.compile(r"\s*(`{3,})(chatagent|chatmode) *\n(?P<text>.*)\n\1\s*", re.DOTALL)
STRAY_KEY = re.compile(r"^\W{0,4}(tools|description) *:", re.MULTILINE)
MOST_AGENTS = 200


def _read_markdown(source: Source, into: Destination) -> list[Draft]:
    file, path = source.file, source.file.location
    if file.path in into.used:
        return []
    kinds.require_agent_location(path)
    text = fenced["text"] if (fenced := FENCED.fullmatch(file.text())) else file.text()
    parts = frontmatter.split(text)
    keys, body = parts or ({}, text.strip())
    if not (COPILOT_SUFFIX.search(path.name) and text.strip()):  # Copilot needs no front matter.
        kinds.require_agent_keys(path, source.file.place, keys)
    elif not parts and STRAY_KEY.search(text[:2000]):  # It would get every tool.
        raise ValidationError("The front matter must come first, between two --- lines.")
    if keys.get("kind") == "remote":
        raise Skipped("It points to an agent on another server, which a profile cannot run.")
    dialect = _dialect_of(path, keys)
    if dialect is opencode.DIALECT:
        keys = opencode.under_its_configuration(into, file, keys)
    title = COPILOT_SUFFIX.sub("", path.name).removesuffix(path.suffix)
    return drafts_of(Definition(into, file, dialect, title, keys, body))


def _dialect_of(path: PurePosixPath, keys: Keys) -> Dialect:
    if COPILOT_SUFFIX.search(path.name):
        return copilot.DIALECT
    for outer, inner in reversed(list(pairwise(path.parent.parts))):
        if outer.lower() in BY_FOLDER and kinds.BY_FOLDER.get(inner.lower()) == kinds.AGENT:
            return BY_FOLDER[outer.lower()]

    names: list[str] = []
    for key in (key for key in keys if TOOLS_KEY.fullmatch(key) or DENIAL_KEY.fullmatch(key)):
        with suppress(ValidationError):
            names += (name.partition("(")[0] for name in tools.names_in(key, keys[key]))

    def signs_of(dialect: Dialect) -> int:
        signs = len(dialect.telltale_keys & keys.keys())
        if dialect is claude.DIALECT:
            return signs + sum(
                name.lower() in dialect.tools and name[0].isupper() for name in names
            )
        own = (name for name in names if name.lower() not in claude.TOOLS)
        signs += sum(
            name.lower() in dialect.tools or bool(dialect.server_tool(name)) for name in own
        )
        return signs + (dialect is opencode.DIALECT and opencode.is_in_its_style(keys))

    return max(BY_FOLDER.values(), key=signs_of)  # A tie goes to the first.


def _read_configuration(source: Source, into: Destination) -> Iterator[Draft | Unread]:
    """Each of a file's agents succeeds or fails alone."""
    if source.file.path in into.used:
        return
    client = codex if source.file.suffix == ".toml" else opencode
    agents = client.agents_in(into, source.file)
    if not agents:
        raise Skipped("The file lists no agents.")
    if len(agents) > MOST_AGENTS:
        raise ValidationError(f"The file lists more than {MOST_AGENTS} agents.")
    for title, define in agents.items():
        try:
            yield from drafts_of(define())
        except (Skipped, ValidationError) as cause:
            yield Unread(Kind.PROFILE, title, cause)


def _is_markdown(file: SourceFile) -> bool:
    return file.suffix == ".md" and file.location.name.lower() != "skill.md"


def _is_configuration(file: SourceFile) -> bool:
    return codex.is_configuration(file) or opencode.is_configuration(file)


# A configuration comes first, since it may take an agent's own file as part of it.
FORMATS = [
    Format(Kind.PROFILE, _is_configuration, _read_configuration),
    Format(Kind.PROFILE, codex.is_agent_file, _read_configuration),
    Format(Kind.PROFILE, _is_markdown, _read_markdown),
]
