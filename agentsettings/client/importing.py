"""`agentsettings import`: sends files to the server, which reads them."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from agentsettings.characters import printable
from agentsettings.client.api import Api

IGNORED_FOLDERS = {".git", ".venv", "node_modules", "__pycache__"}
MAX_BYTES = 30 * 1024 * 1024
POLL_SECONDS = 0.25
COLORS = {"created": "green", "updated": "green", "skipped": "yellow", "failed": "red"}


def upload(paths: Iterable[Path], *, dry_run: bool, keep_callable: bool) -> list[dict[str, Any]]:
    files = list(dict.fromkeys(file for path in paths for file in _files_in(path)))
    if not files:
        raise click.ClickException("There are no files to import there.")
    try:
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise click.ClickException("That is over 30 MB. Import it in parts.")
        contents = [("files", ("file", file.read_bytes())) for file in files]
    except OSError as error:
        raise click.ClickException(f"Cannot read {error.filename}: {error.strerror}") from None
    labels = [click.format_filename(file) for file in files]
    options = {"paths": labels, "dry_run": dry_run, "keep_callable": keep_callable}
    api = Api()
    with ThreadPoolExecutor(1) as pool:
        report = pool.submit(api.post, "/import", files=contents, data=options)
        if sys.stderr.isatty():
            _show_progress(api, report)
    return list(report.result()["items"])


def _show_progress(api: Api, report: Future[Any]) -> None:
    """Everything goes in one request, which keeps folders whole and finds every duplicate."""
    with click.progressbar(length=100, label="Importing", file=sys.stderr) as bar:
        while not wait([report], POLL_SECONDS).done:
            with suppress(click.ClickException):  # The import itself says what is wrong.
                progress = api.get("/import/progress")
                if progress["total"]:
                    bar.update(100 * progress["done"] // progress["total"] - bar.pos)
        if not report.exception():
            bar.update(100 - bar.pos)


def describe(items: list[dict[str, Any]], dry_run: bool) -> str:
    lines = []
    for item in items:
        status = click.style(f"{item['status']:<9}", fg=COLORS.get(item["status"]))
        lines.append(
            f"{status} {item['kind']} {printable(item['name'])}  ({printable(item['path'])})"
        )
        lines += [f"{'':<9} - {printable(note)}" for note in item["notes"]]
    totals = Counter(item["status"] for item in items)
    summary = ", ".join(f"{count} {status}" for status, count in totals.items())
    lines.append(f"{summary}. Dry run: nothing was changed." if dry_run else f"{summary}.")
    return "\n".join(lines)


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(set(subfolders) - IGNORED_FOLDERS)
        yield from (file for name in sorted(names) if (file := Path(folder, name)).is_file())
