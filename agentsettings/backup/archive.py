"""The backup file: a zip of `manifest.json` and, for each table, a JSON array a line."""

import io
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from agentsettings.common.errors import Conflict, Refusal
from agentsettings.common.home import sync_directory

FORMAT, VERSION = "agentsettings-backup", 1
MANIFEST = "manifest.json"
# What zipfile and json raise, depending on which bytes are wrong.
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)

Row = list[Any]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: int
    last_id: int | None


@dataclass(frozen=True)
class Manifest:
    release: str
    created_at: str
    migrations: list[list[str]]
    key: str
    tables: dict[str, Table]

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


@contextmanager
def creating(path: Path) -> Iterator[ZipFile]:
    """The file appears whole or not at all, and only its owner can read it."""
    _require_free(path)
    descriptor, draft = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED) as archive:
                yield archive
            file.flush()
            os.fsync(descriptor)
        _require_free(path)
        Path(draft).rename(path)
        sync_directory(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_rows(archive: ZipFile, table: str, rows: Iterable[Row]) -> int:
    count = 0
    with io.TextIOWrapper(archive.open(_member(table), "w", force_zip64=True), "ascii") as lines:
        for row in rows:
            lines.write(json.dumps(row, separators=(",", ":")) + "\n")
            count += 1
    return count


def write_manifest(archive: ZipFile, manifest: Manifest) -> None:
    fields = {"format": FORMAT, "version": VERSION, **asdict(manifest)}
    archive.writestr(MANIFEST, json.dumps(fields, indent=1))


@contextmanager
def opening(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Reads the file through once, so that damage is found before anything is changed."""
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            manifest = _read_manifest(archive)
            for name, table in manifest.tables.items():
                with archive.open(_member(name)) as lines:
                    if sum(1 for _ in lines) != table.rows:
                        raise ValueError(name)
        except DAMAGE:
            raise Refusal(
                f"{path} is not a backup of Agent Settings, or is cut short or damaged."
            ) from None
        yield archive, manifest


def read_rows(archive: ZipFile, table: str) -> Iterator[Row]:
    with archive.open(_member(table)) as lines:
        yield from map(json.loads, lines)


def _read_manifest(archive: ZipFile) -> Manifest:
    fields = dict(json.loads(archive.read(MANIFEST)))
    if fields.pop("format") != FORMAT:
        raise ValueError(MANIFEST)
    if fields.pop("version") > VERSION:
        raise Refusal("The backup is in the format of a newer release. Upgrade, then try again.")
    tables = {name: Table(**table) for name, table in dict(fields.pop("tables")).items()}
    return Manifest(**fields, tables=tables)


def _member(table: str) -> str:
    return f"tables/{table}.jsonl"


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise Conflict(f"{path} already exists. A backup never replaces a file.")
