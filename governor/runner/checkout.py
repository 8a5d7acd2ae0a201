"""What the launcher reads from a checkout: a profile's overlay, and which globs match."""

import io
import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from governor.protocol.plan import Plan

OVERLAY_FILES = {"overlay": "overlay.json", "instructions": "instructions.md"}
MAX_BYTES = 128 * 1024
MAX_GLOB_ENTRIES = 50_000


class Unreadable(Exception):
    pass


def checkout_around(directory: Path) -> Path:
    """An empty `.git` folder marks none. Codex's sandbox leaves those behind, as in /tmp."""
    for folder in (directory, *directory.parents):
        if (folder / ".git").is_file() or (folder / ".git/HEAD").exists():
            return folder
    return directory


def with_overlay(
    launch: dict[str, Any], checkout: Path, post: Callable[[str, dict[str, Any]], Any]
) -> dict[str, Any]:
    """The launch, with the plan that the server makes of the checkout's overlay.

    An invalid overlay is `Refused`, and the server has then ended the run.
    """
    plan: Plan = launch["plan"]
    files = read_overlay(checkout, plan["profile"])
    # A trusted project also reports that it has none, which clears an old diagnostic.
    if launch["status"] == "running" and (files or plan.get("trusts_checkout")):
        return launch | {"plan": post("checkout-overlay", files)}
    return launch


def read_overlay(checkout: Path, slug: str | None) -> dict[str, str]:
    """The text of each overlay file, or the problem with one. The server decides if it counts."""
    if slug is None:
        return {}
    folder = checkout / ".agentsettings" / "profiles" / slug
    try:
        texts = {key: _text_of(folder / name, checkout) for key, name in OVERLAY_FILES.items()}
    except Unreadable as problem:
        return {"problem": str(problem)}
    return {key: text for key, text in texts.items() if text is not None}


def matched_globs(plan: Plan, directory: Path) -> list[str]:
    """Those of the globs in the plan's actions that match something in the directory."""
    globs = {action.get(key) for action in plan["actions"] for key in ("if_file", "unless_file")}
    return sorted(glob for glob in globs if glob and matches(glob, directory))


def matches(glob: str, directory: Path) -> bool:
    """Unlike `Path.glob`, it follows no link and no `..`, and gives up on a huge tree."""
    parts, budget = PurePosixPath(glob).parts, MAX_GLOB_ENTRIES
    pending = [(directory, 0)] if parts else []
    while pending and budget > 0:
        folder, depth = pending.pop(0)
        entries = _entries(folder, budget)
        budget -= len(entries) + 1
        is_last, recurses = depth == len(parts) - 1, parts[depth] == "**"
        if recurses and not is_last:
            pending.append((folder, depth + 1))
        for entry in entries:
            if not fnmatchcase(entry.name, parts[depth]) or (recurses and entry.name == ".git"):
                continue
            if is_last:
                return True
            if entry.is_dir(follow_symlinks=False):
                pending.append((Path(entry.path), depth if recurses else depth + 1))
    return False


def _text_of(file: Path, checkout: Path) -> str | None:
    try:
        real = file.resolve(strict=True)
        if not real.is_relative_to(checkout.resolve()):
            raise Unreadable(f"{file.name} is a link that leads out of the checkout.")
        if not real.is_file():
            raise Unreadable(f"{file.name} is not a regular file.")
        with real.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise Unreadable(f"{file.name} is larger than {MAX_BYTES // 1024} KB.")
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except (FileNotFoundError, NotADirectoryError):
        if any(path.is_symlink() and not path.exists() for path in (file, *file.parents)):
            raise Unreadable(f"{file.name} is behind a link that leads nowhere.") from None
        return None
    except UnicodeDecodeError:
        raise Unreadable(f"{file.name} is not UTF-8 text.") from None
    except (OSError, RuntimeError):  # Before Python 3.13, a loop of links is a RuntimeError.
        raise Unreadable(f"{file.name} cannot be read.") from None
    if "\x00" in text:
        raise Unreadable(f"{file.name} is not UTF-8 text.")
    return text


def _entries(folder: Path, most: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, most))
    except OSError:
        return []
