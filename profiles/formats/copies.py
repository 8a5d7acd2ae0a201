"""A checkout often has one name several times: for each client, in each language, or by chance."""

import re
import zlib

from agentsettings.common.text import derive_slug
from profiles.formats.sources import SourceFile

CLIENT = re.compile(
    r"(?<![a-z])(antigravity|claude|cline|codex|copilot|cursor|gemini|kilo|kiro|opencode"
    r"|qwen|roo|vscode|windsurf|zed)(?![a-z])|(?<![^/])\.[a-z-]+(?=/)"
)
LANGUAGE = re.compile(r"/([a-z]{2}[-_][A-Z]{2})(?=/)|/(?:docs|i18n|locales?)/([a-z]{2})(?=/)")
SAYS_NOTHING = re.compile(r"\..*|(sub)?agents?|chatmodes|skills|content|src", re.IGNORECASE)


def precedence(file: SourceFile) -> tuple[bool, int]:
    """The least is read first: the original before a translation, and before a client's copy."""
    clients = _clients(file)
    rank = 0 if not clients else 1 if clients <= {"claude", "agents"} else 2
    return bool(_languages(file)), rank


def are_versions(one: SourceFile, other: SourceFile) -> bool:
    """Whether two files that define one name are meant to differ."""
    return _clients(one) != _clients(other) or _languages(one) != _languages(other)


def name_apart(file: SourceFile, name: str) -> tuple[str, str]:
    """A slug for the second thing called `name`, and the folder that tells it from the first.

    Both depend only on the file's own place, so importing again finds the same thing.
    """
    folders = (
        derive_slug(f, fallback="") for f in file.place.parts[:-1] if not SAYS_NOTHING.fullmatch(f)
    )
    folder = ["other", *(each for each in folders if each not in {"", name})][-1]
    checksum = zlib.crc32(f"{file.place}:{name}".encode()) % 16**4
    return f"{name[:34].rstrip('-')}-{folder[:24].rstrip('-')}-{checksum:04x}", folder


def _clients(file: SourceFile) -> set[str]:
    return {found[0].lstrip(".") for found in CLIENT.finditer(_folders(file).lower())}


def _languages(file: SourceFile) -> list[tuple[str, str]]:
    return LANGUAGE.findall(_folders(file))


def _folders(file: SourceFile) -> str:
    """Below its checkout. Claude Code and OpenCode keep their servers at the top."""
    top = {".mcp.json": "claude", "opencode.json": "opencode"}.get(file.location.name, "")
    return "/".join(["", *file.place.parts[1:-1], top, ""])
