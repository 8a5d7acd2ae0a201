"""`agentsettings plan` and `apply`. The server reads the files, and works out what they change."""

import io
import json
import os
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from agentsettings.client import plans
from agentsettings.client.api import Api, Refused
from agentsettings.client.files import (
    DOCUMENT_SUFFIX,
    IGNORED_FOLDERS,
    IMPORT_TIMEOUT,
    MAX_BYTES,
)
from agentsettings.common.characters import printable

LOCK_FILE = "agentsettings.lock"
MAX_FILES = 20_000

directory = click.argument(
    "root", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
prune = click.option("--prune", is_flag=True, help="Delete what has no file in DIR.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
markdown = click.option("--markdown", is_flag=True, help="Print the report for a pull request.")


@click.command()
@directory
@prune
@as_json
@markdown
def plan(root: Path, prune: bool, as_json: bool, markdown: bool) -> None:
    """Show what applying the files in DIR would change, and what would widen access.

    Nothing is changed. Exits 1 if a file could not be applied.
    """
    _require_one_form(as_json, markdown)
    report = _send("/plan", root, prune=prune)
    _show(report, as_json, markdown)
    if report["errors"]:
        raise SystemExit(1)


@click.command()
@directory
@prune
@click.option("--allow-widening", is_flag=True, help="Go ahead even if access widens.")
@click.option("--force", is_flag=True, help="Go ahead even if something would be lost.")
@click.option("--commit", metavar="SHA", help="The commit to record, if not the one DIR is at.")
@as_json
@markdown
def apply(root: Path, commit: str | None, as_json: bool, markdown: bool, **options: bool) -> None:
    """Make the workspace match the files in DIR, all of them or none.

    Exits 1, having changed nothing, if anything could not be applied.
    """
    _require_one_form(as_json, markdown)
    report = _send("/apply", root, commit=commit or _commit_of(root), **options)
    _show(report, as_json, markdown)
    if report["status"] == "refused":
        raise SystemExit(1)


def _require_one_form(as_json: bool, markdown: bool) -> None:
    if as_json and markdown:
        raise click.UsageError("Choose --json or --markdown, not both.")


def _send(route: str, root: Path, **options: object) -> dict[str, Any]:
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


def _show(report: dict[str, Any], as_json: bool, markdown: bool) -> None:
    if as_json:
        click.echo(json.dumps(report))
    else:
        click.echo(plans.as_markdown(report) if markdown else plans.as_text(report))


def _zipped(root: Path) -> bytes:
    packed, room = io.BytesIO(), MAX_BYTES
    try:
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for count, (path, is_read) in enumerate(_walk(root, root), 1):
                room -= path.stat().st_size if is_read else 0
                if count > MAX_FILES or room < 0:
                    raise click.ClickException(f"That is over {MAX_FILES:,} files, or 30 MB.")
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


def _commit_of(root: Path) -> str:
    """Empty outside a git checkout. Ends in `-dirty` if the folder differs from the commit."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return os.fsdecode(subprocess.check_output(command, cwd=root, stderr=subprocess.DEVNULL))

    try:
        commit = git("rev-parse", "--verify", "HEAD").strip()
        return commit + ("-dirty" if git("status", "--porcelain", "--", ".") else "")
    except (OSError, subprocess.CalledProcessError):
        return ""
