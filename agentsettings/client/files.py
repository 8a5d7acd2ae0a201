"""`agentsettings export`. The server writes the formats."""

import json
from base64 import b64decode
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from agentsettings.client.api import Api
from agentsettings.common.characters import printable

DOCUMENT_SUFFIX = ".agentsettings.json"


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
