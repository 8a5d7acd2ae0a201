"""A run's skills as folders on its machine. They are private to it, and outside its checkout.

Each SKILL.md is written here, with only a name and a description above it. So no `allowed-tools`
or `hooks` can reach a CLI.
"""

import base64
import hashlib
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from agentsettings.common.home import data_directory
from agentsettings.common.skill_files import path_problems
from governor.protocol.skills import (
    CONTENTS,
    DOCUMENT,
    MOST_DIGESTS,
    OFFER,
    BundledFile,
    OfferedSkill,
)

# Makes a request of the gateway, with the run's token. Raises OSError.
Ask = Callable[[str, dict[str, Any]], Any]

PREFIX, SESSION = "skills-", "session-"
CACHE = "skill-files"
NAME, DIGEST = re.compile(r"[a-z0-9][a-z0-9_-]*"), re.compile(r"[0-9a-f]{64}")
KEEP_CACHED_SECONDS = 30 * 24 * 60 * 60
# A CLI acts on these as it loads a skill, with no call for its hook to judge: !`command`, a fence
# that starts with !, and @file. A placeholder such as $1 may be filled in with nothing first.
ACTS_AT_LOAD = re.compile(r"![`{$]|(?:```|~~~)\s*!|(?<![\w`])@\S|\$\w{1,64}@")
# A CLI may load these as its own instructions or settings. `skill.read` still gives them.
LOADED_UNASKED = re.compile(
    r"(.*/)?(\.(agents|claude|codex|cursor|gemini|qwen)(-plugin)?/.*|\.mcp\.json|agents/openai\.ya?ml"
    r"|(agents|claude|gemini|qwen)(\.local|\.override)?\.md)",
    re.IGNORECASE,
)


def runs_folder() -> Path:
    """It is outside our data directory, which agents may not read."""
    return user_state_path("agentsettings-runs").resolve()


@dataclass(frozen=True)
class SkillFolders:
    root: Path

    @classmethod
    def of(cls, owner: str) -> "SkillFolders":
        return cls(runs_folder() / f"{PREFIX}{owner}")

    @classmethod
    def of_session(cls, key: str) -> "SkillFolders":
        return cls.of(f"{SESSION}{key[:16]}")

    @property
    def path(self) -> Path:
        """It holds a folder for each skill."""
        return self.root / "skills"

    def names(self) -> list[str]:
        return sorted(folder.name for folder in self.path.glob("*"))

    def has_files(self) -> bool:
        return any(path.name != DOCUMENT for path in self.path.glob("*/*"))

    def fetch(self, names: Iterable[str], ask: Ask) -> bool:
        """Writes those that the run may have, and says if there were any. Raises OSError."""
        skills: list[OfferedSkill] = ask(OFFER, {"names": list(names)})["skills"]
        for skill in skills:
            _require_safe(skill)
        cache = _Cache(data_directory() / CACHE)
        cache.fill({file["sha256"] for skill in skills for file in _placed(skill)}, ask)
        for folder in (self.root.parent, self.root):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for skill in skills:
            self._write(skill, cache)
        return bool(skills)

    def remove(self, *names: str) -> None:
        """Those skills, or else everything."""
        ours = [self.path / name for name in self.names() if name in names]
        for folder in ours if names else [self.root]:
            shutil.rmtree(folder, ignore_errors=True)

    def _write(self, skill: OfferedSkill, cache: "_Cache") -> None:
        """It replaces each file whole, since a script of an earlier fetch may be running."""
        folder = self.path / skill["name"]
        wanted = {folder / file["path"]: file for file in _placed(skill)}
        kept = {folder / DOCUMENT, *wanted}
        holders = {parent for path in kept for parent in path.parents}
        for old in sorted(folder.rglob("*"), reverse=True):
            if old.is_dir() and not old.is_symlink():
                if old not in holders:
                    old.rmdir()
            elif old not in kept:
                old.unlink()
        for path, file in wanted.items():
            _replace(path, cache.read(file["sha256"]), 0o755 if file["executable"] else 0o644)
        _replace(folder / DOCUMENT, _document(skill).encode(), 0o644)


def forget_files() -> None:
    """Every session's folders, and the cache."""
    shutil.rmtree(data_directory() / CACHE, ignore_errors=True)
    for folder in runs_folder().glob(f"{PREFIX}{SESSION}*"):
        SkillFolders(folder).remove()


class _Cache:
    """Contents by digest. Every profile's are here, so it is where no agent may read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def fill(self, digests: set[str], ask: Ask) -> None:
        missing = {digest for digest in digests if not self._has(digest)}
        if missing:
            self._prune()
        while missing:
            sent = ask(CONTENTS, {"digests": sorted(missing)[:MOST_DIGESTS]})["contents"]
            if not (arrived := missing & sent.keys()):
                raise OSError("A skill changed while it was being fetched.")
            for digest in arrived:
                _replace(self.folder / digest, _checked(base64.b64decode(sent[digest]), digest))
            missing -= arrived

    def read(self, digest: str) -> bytes:
        return _checked((self.folder / digest).read_bytes(), digest)

    def _has(self, digest: str) -> bool:
        with suppress(OSError):
            self.read(digest)
            (self.folder / digest).touch()
            return True
        return False

    def _prune(self) -> None:
        for file in self.folder.glob("*"):
            with suppress(FileNotFoundError):  # Another run is pruning too.
                if time.time() - file.stat().st_mtime > KEEP_CACHED_SECONDS:
                    file.unlink()


def _checked(content: bytes, digest: str) -> bytes:
    if hashlib.sha256(content).hexdigest() != digest:
        raise OSError("A skill's file does not match its digest.")
    return content


def _require_safe(skill: OfferedSkill) -> None:
    """The server has checked all this, but it is our disk."""
    files = skill["files"]
    if not NAME.fullmatch(skill["name"]) or not all(DIGEST.fullmatch(f["sha256"]) for f in files):
        raise OSError("The server described a skill in a way that is not safe to write.")
    for problem in path_problems(file["path"] for file in files):
        raise OSError(f"In the skill {skill['name']}, {problem}")


def _placed(skill: OfferedSkill) -> Iterator[BundledFile]:
    return (file for file in skill["files"] if not LOADED_UNASKED.fullmatch(file["path"]))


def _document(skill: OfferedSkill) -> str:
    name, body = skill["name"], skill["instructions"]
    if body is None or ACTS_AT_LOAD.search(body):
        body = f"Call the skill.read tool with the name `{name}`, and follow what it returns."
    elif len(list(_placed(skill))) < len(skill["files"]):
        body += "\n\nIf a file is not in this folder, give its path to the skill.read tool."
    # JSON is YAML. Some readers end the front matter at any three hyphens, even within a line.
    quoted = json.dumps(" ".join(skill["description"].split()), ensure_ascii=False)
    description = re.sub("-(?=--)", r"\\u002d", quoted)
    return f'---\nname: "{name}"\ndescription: {description}\n---\n\n{body}\n'


def _replace(path: Path, content: bytes, mode: int = 0o600) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).chmod(mode)
    Path(draft.name).replace(path)
