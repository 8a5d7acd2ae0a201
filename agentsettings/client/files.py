"""`agentsettings import` and `export`. The server reads and writes the formats."""

import json
import stat
import sys
from base64 import b64decode
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import httpx2

from agentsettings.client.api import Api
from agentsettings.common.characters import printable

IGNORED_FOLDERS = {".git", ".venv", "node_modules", "__pycache__"}
MAX_FILES = 2000
MAX_BYTES = 30 * 1024 * 1024
# A busy server imports slowly, to let tool calls through.
IMPORT_TIMEOUT = httpx2.Timeout(30 * 60, connect=10)
POLL_SECONDS = 0.25
COLORS = {"created": "green", "updated": "green", "skipped": "yellow", "failed": "red"}
DOCUMENT_SUFFIX = ".agentsettings.json"


def upload(paths: Iterable[Path], *, dry_run: bool, keep_callable: bool) -> list[dict[str, Any]]:
    search = _FileSearch()
    try:
        for path in paths:
            search.add(path, within=path.resolve())
        files = list(search.files)
        if not files:
            raise click.ClickException("There are no files to import there.")
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise click.ClickException("That is over 30 MB. Import it in parts.")
        contents = [("files", ("file", file.read_bytes())) for file in files]
        executable = "".join("1" if file.stat().st_mode & stat.S_IXUSR else "0" for file in files)
    except OSError as error:
        raise click.ClickException(f"Cannot read {error.filename}: {error.strerror}") from None
    # The server tells a file's kind by its folder's name, so send the working directory's too.
    here = click.format_filename(f"../{Path.cwd().name}/")
    labels = [
        ("" if file.is_absolute() or file.parts[0] == ".." else here) + click.format_filename(file)
        for file in files
    ]
    options = {"paths": labels, "dry_run": dry_run, "keep_callable": keep_callable}
    options["executable"] = executable
    api = Api()
    with ThreadPoolExecutor(1) as pool:
        report = pool.submit(
            api.post, "/import", files=contents, data=options, timeout=IMPORT_TIMEOUT
        )
        if sys.stderr.isatty():
            _show_progress(api, report)
    as_typed = dict(zip(labels, map(click.format_filename, files), strict=True))
    items = list(report.result()["items"])
    for item in items:
        item["path"] = as_typed.get(item["path"], item["path"].removeprefix(here))
        item["notes"] = [note.replace(here, "") for note in item["notes"]]
        item["losses"] = [note.replace(here, "") for note in item["losses"]]
        item["notes"] += search.links_on_the_way_to(Path(item["path"]))
    return items + search.passed_over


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


def download(slug: str | None, format_: str, out: Path) -> str:
    exported = Api().get("/export", params={"format": format_, "profile": slug or ""})
    root = out.resolve()
    files = {_inside(root, path): b64decode(data) for path, data in exported["files"].items()}
    try:
        earlier = _earlier_export(root, files if slug else None) if format_ == "native" else ()
        stale = sorted(set(earlier) - files.keys())
        for path in stale:
            _remove_with_empty_folders(path, root)
        root.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise click.ClickException(f"Cannot write {error.filename}: {error.strerror}") from None
    lines = [
        f"Wrote {len(files)} file{'' if len(files) == 1 else 's'} to {click.format_filename(out)}.",
        *(f"- Removed {path.relative_to(root)}, from an earlier export." for path in stale),
        *(f"- {note}" for note in exported["notes"]),
    ]
    return "\n".join(map(printable, lines))


class _FileSearch:
    """Finds the files below some paths. Collections are often put together from links."""

    def __init__(self) -> None:
        self.files: dict[Path, None] = {}
        self.passed_over: list[dict[str, Any]] = []
        self._linked_folders: set[Path] = set()
        self._links_out: set[Path] = set()

    def add(self, path: Path, *, within: Path) -> None:
        if path.exists() and path.is_symlink() and not path.resolve().is_relative_to(within):
            self._links_out.add(path)
        if path.is_dir():
            self._add_folder(path, within)
        elif path.exists():
            self.files[path] = None
        else:
            self._pass_over(path, "It is a link that leads nowhere.")
        if len(self.files) > MAX_FILES:
            raise click.ClickException(f"That is over {MAX_FILES:,} files. Import it in parts.")

    def links_on_the_way_to(self, path: Path) -> list[str]:
        links = (each for each in (path, *path.parents) if each in self._links_out)
        return [click.format_filename(f"{link} is a link to {link.resolve()}.") for link in links]

    def _add_folder(self, folder: Path, within: Path) -> None:
        if folder.is_symlink():
            target = folder.resolve()
            if target in self._linked_folders or folder.parent.resolve().is_relative_to(target):
                self._pass_over(folder, "It links to a folder above it, or to one read already.")
                return
            self._linked_folders.add(target)
        for entry in sorted(folder.iterdir(), key=lambda entry: (entry.is_dir(), entry.name)):
            if entry.is_dir() and entry.name in IGNORED_FOLDERS:
                self._pass_over(entry, "This folder is never searched.")
            elif entry.is_file() or entry.is_dir() or not entry.exists():
                self.add(entry, within=within)

    def _pass_over(self, path: Path, cause: str) -> None:
        label, name = click.format_filename(path), click.format_filename(path.name)
        self.passed_over.append(
            {"path": label, "kind": "profile", "name": name, "status": "skipped", "notes": [cause]}
        )


def _show_progress(api: Api, report: Future[Any]) -> None:
    """Polls, since all the files go in one request so that the server finds every duplicate."""
    with click.progressbar(length=100, label="Importing", file=sys.stderr) as bar:
        while not wait([report], POLL_SECONDS).done:
            with suppress(click.ClickException):  # The import itself says what is wrong.
                progress = api.get("/import/progress")
                if progress["total"]:
                    bar.update(100 * progress["done"] // progress["total"] - bar.pos)
        if not report.exception():
            bar.update(100 - bar.pos)


def _inside(root: Path, relative: str) -> Path:
    path = (root / relative).resolve()
    if root not in path.parents:
        raise click.ClickException(
            f"{printable(relative)} leads out of {root}. Nothing was written."
        )
    return path


def _earlier_export(root: Path, only_over: Container[Path] | None) -> Iterator[Path]:
    """An earlier export's documents and the files that they name. Any other file is the user's."""
    for document in root.glob(f"*/*/*{DOCUMENT_SUFFIX}"):
        is_in_place = document.parts[-3] == document.name.removesuffix(DOCUMENT_SUFFIX) + "s"
        if is_in_place and document.is_file() and (only_over is None or document in only_over):
            paths = [document, *(document.parent / name for name in _named_in(document))]
            yield from (path for path in paths if _is_plainly_in(document.parent, path))


def _named_in(document: Path) -> list[str]:
    names = []

    def collect(value: dict[str, Any]) -> dict[str, Any]:
        if value.keys() == {"file"} and isinstance(value["file"], str):
            names.append(value["file"])
        return value

    with suppress(ValueError):
        json.loads(document.read_bytes(), object_hook=collect)
    return names


def _is_plainly_in(folder: Path, path: Path) -> bool:
    return path.is_file() and path.resolve() == path and folder in path.parents


def _remove_with_empty_folders(path: Path, root: Path) -> None:
    path.unlink()
    for folder in path.relative_to(root).parents[:-1]:
        with suppress(OSError):  # It is not empty.
            (root / folder).rmdir()
