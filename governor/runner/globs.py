"""Which of the globs in a plan's actions match something in the working directory."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

MOST_ENTRIES = 50_000


def matched_globs(plan: Mapping[str, Any], directory: Path) -> list[str]:
    globs = {action.get(key) for action in plan["actions"] for key in ("if_file", "unless_file")}
    return sorted(glob for glob in globs if glob and matches(glob, directory))


def matches(glob: str, directory: Path) -> bool:
    """Unlike `Path.glob`, it follows no link and no `..`, and gives up on a huge tree."""
    parts, budget = PurePosixPath(glob).parts, MOST_ENTRIES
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


def _entries(folder: Path, most: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(islice(entries, most))
    except OSError:
        return []
