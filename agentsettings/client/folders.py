"""Sending a folder of configuration to the server, for `plan` and `apply`."""

import io
import os
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from agentsettings.client.api import Api, Refused
from agentsettings.client.files import DOCUMENT_SUFFIX
from agentsettings.client.importing import IMPORT_TIMEOUT
from agentsettings.common.characters import printable
from agentsettings.common.configuration import IN_PARTS, LOCK_FILE, MAX_BYTES, MAX_FILES
from agentsettings.common.skill_files import MB

IGNORED_FOLDERS = {"node_modules", "__pycache__"}
ROOM = MAX_BYTES - 2 * MB  # The zip and the request add to it.


def send(route: str, root: Path, **options: object) -> dict[str, Any]:
    files = {"archive": ("files.zip", _zipped(root))}
    try:
        report: dict[str, Any] = Api().post(
            route, files=files, data=options, timeout=IMPORT_TIMEOUT
        )
    except Refused as refusal:
        if "changes" not in refusal.body:
            raise
        report = refusal.body
    return report


def _zipped(root: Path) -> bytes:
    packed, room = io.BytesIO(), ROOM
    try:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for count, (path, is_read) in enumerate(_walk(root, root), 1):
                room -= path.stat().st_size if is_read else 0
                if count > MAX_FILES or room < 0:
                    raise click.ClickException(
                        f"That is over {MAX_FILES:,} files, or {ROOM // MB} MB. {IN_PARTS}"
                    )
                name = click.format_filename(path.relative_to(root).as_posix())
                archive.writestr(name, path.read_bytes() if is_read else b"")
    except OSError as error:
        problem = f"Cannot read {error.filename}: {error.strerror}. Nothing was changed."
        raise click.ClickException(printable(problem)) from None
    return packed.getvalue()


def _walk(root: Path, folder: Path, in_a_thing: bool = False) -> Iterator[tuple[Path, bool]]:
    """Each file to send, and whether with its content. The rest of a repository stays here.

    A folder that is placed like a thing's but has no document sends its files' names. The document
    may only be misnamed, and the thing must not then count as deleted.
    """
    depth = len(folder.relative_to(root).parts)
    entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    in_a_thing |= depth == 2 and any(map(_is_document, entries))
    for entry in entries:
        is_read = in_a_thing or _is_document(entry) or (depth == 0 and entry.name == LOCK_FILE)
        if entry.name in IGNORED_FOLDERS and depth != 1:
            continue
        if entry.is_symlink():
            # In a pull request, a link could put any file of the CI machine into the plan.
            if is_read or (depth < 2 and not entry.is_file()):
                problem = f"{entry} is a link. Put the file or folder itself there."
                raise click.ClickException(printable(problem))
        elif entry.is_dir():
            yield from _walk(root, entry, in_a_thing)
            continue
        if is_read and not entry.is_file():
            raise click.ClickException(printable(f"{entry} is not an ordinary file."))
        if is_read or depth == 2:
            yield entry, is_read


def _is_document(path: Path) -> bool:
    return path.name.lower().endswith(DOCUMENT_SUFFIX)


def commit_of(root: Path) -> str:
    """Empty outside a git checkout. Ends in `-dirty` if the folder differs from the commit."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return os.fsdecode(subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL))

    try:
        commit = git("rev-parse", "--verify", "HEAD").strip()
        return commit + ("-dirty" if git("status", "--porcelain", "--", ".") else "")
    except (OSError, subprocess.CalledProcessError):
        return ""
