"""A run's skills as folders on its machine. They are private to it, and outside its checkout.

Each SKILL.md is written here, with only a name and a description above it. So no `allowed-tools`
or `hooks` can reach a CLI.
"""

import base64
import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from agentsettings.common.home import data_directory
from agentsettings.common.skill_files import is_litter, path_problems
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
FETCH_SECONDS = 60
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


class _Changed(OSError):
    """A file that was offered has been replaced since."""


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
        cache = _Cache(data_directory() / CACHE, deadline=time.monotonic() + FETCH_SECONDS)
        attempt = partial(self._fetch, list(names), ask, cache)
        try:
            return attempt()
        except _Changed:
            return attempt()

    def remove(self, *names: str) -> None:
        """Those skills, or else everything."""
        ours = [self.path / name for name in self.names() if name in names]
        for folder in ours if names else [self.root]:
            shutil.rmtree(folder, ignore_errors=True)

    def _fetch(self, names: list[str], ask: Ask, cache: "_Cache") -> bool:
        skills: list[OfferedSkill] = ask(OFFER, {"names": names})["skills"]
        for skill in skills:
            _require_safe(skill)
        cache.fill({file["sha256"] for skill in skills for file in _placed(skill)}, ask)
        for folder in (self.root.parent, self.root):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for skill in skills:
            _write_skill(self.path / skill["name"], skill, cache)
        return bool(skills)


@contextmanager
def lent_to(scratch: Path) -> Iterator[SkillFolders]:
    """A launched run's folders. They last while any run that has this scratch folder does.

    The lock ends with its process, so the next run removes what a killed one left.
    """
    _remove_unused()
    try:
        with _locked(scratch, alone=False):
            yield SkillFolders.of(scratch.name)
    finally:
        _remove_unused()


def _remove_unused() -> None:
    for root in runs_folder().glob(f"{PREFIX}*"):
        # Either it is in use, or it is a session's, which has no scratch folder.
        with suppress(OSError), _locked(root.with_name(root.name.removeprefix(PREFIX)), alone=True):
            SkillFolders(root).remove()


@contextmanager
def _locked(folder: Path, *, alone: bool) -> Iterator[None]:
    import fcntl  # Windows has none, and its sessions need the rest of this module.

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def forget_files() -> None:
    """Every session's folders, and the cache."""
    shutil.rmtree(data_directory() / CACHE, ignore_errors=True)
    for folder in runs_folder().glob(f"{PREFIX}{SESSION}*"):
        SkillFolders(folder).remove()


@dataclass(frozen=True)
class _Cache:
    """Contents by digest. Every profile's are here, so it is where no agent may read."""

    folder: Path
    deadline: float

    def fill(self, digests: set[str], ask: Ask) -> None:
        if missing := {digest for digest in digests if not self._has(digest)}:
            self.folder.mkdir(exist_ok=True)
            self._prune()
        while missing:
            if time.monotonic() > self.deadline:
                raise OSError("Fetching took too long. What has arrived is kept for next time.")
            sent = ask(CONTENTS, {"digests": sorted(missing)[:MOST_DIGESTS]})["contents"]
            if not (arrived := missing & sent.keys()):
                raise _Changed("A skill changed while it was being fetched.")
            for digest in arrived:
                content = _checked(base64.b64decode(sent[digest]), digest)
                _replace(self.folder / digest, content, 0o600)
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


def _write_skill(folder: Path, skill: OfferedSkill, cache: _Cache) -> None:
    files = list(_placed(skill))
    # A script of an earlier fetch may be running, so each of its files is replaced whole.
    write = _replace if folder.exists() else _create
    _remove_all_but({file["path"] for file in files} | {DOCUMENT}, folder)
    for inner in {"", *(file["path"].rpartition("/")[0] for file in files)}:
        (folder / inner).mkdir(parents=True, exist_ok=True)
    for file in files:
        mode = 0o755 if file["executable"] else 0o644
        write(folder / file["path"], cache.read(file["sha256"]), mode)
    write(folder / DOCUMENT, _document(skill).encode(), 0o644)


def _remove_all_but(paths: set[str], folder: Path) -> None:
    """What its scripts installed for themselves, such as node_modules, stays too."""
    for entry in folder.glob("*"):
        if is_litter(entry.name):
            continue
        prefix = f"{entry.name}/"
        if entry.is_symlink() or not entry.is_dir():
            if entry.name not in paths:
                entry.unlink()
        elif inside := {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}:
            _remove_all_but(inside, entry)
        else:
            shutil.rmtree(entry)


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


def _create(path: Path, content: bytes, mode: int) -> None:
    with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
        file.write(content)


def _replace(path: Path, content: bytes, mode: int) -> None:
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    try:
        _create(draft, content, mode)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
