"""Our own format gives each thing a folder: one JSON file, and its long texts beside it."""

import json
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import derive_slug
from agentsettings.common.validation import parse_json, require_schema
from profiles.formats.reading import Destination, Draft, Format, Kind, Source
from profiles.formats.sources import SourceFile

VERSION = 1
STRING, BOOLEAN = {"type": "string"}, {"type": "boolean"}
FILE = {"type": "object", "properties": {"file": STRING}, "required": ["file"]}
NAME_OR_NULL = {"type": ["string", "null"]}
SCHEMA_SUFFIX = ".agentsettings.schema.json"
TEXT = {"anyOf": [STRING, FILE]}


def record_of(properties: Mapping[str, Any], *required: str) -> dict[str, Any]:
    """The JSON schema of an object with only these properties. By default, all are required."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(required or properties),
        "additionalProperties": False,
    }


def folder_name(name: str, *, fallback: str = "preset") -> str:
    """The name's slug. A checksum is added if they differ, since two names may share a slug."""
    slug = derive_slug(name, fallback=fallback)
    return slug if slug == name else f"{slug}.{zlib.crc32(name.encode()):08x}"


class FolderWriter:
    def __init__(self, kind: Kind, name: str) -> None:
        self.kind, self.path = kind, f"{kind}s/{name}"
        self.files: dict[str, bytes] = {}

    def file(self, name: str, content: bytes) -> dict[str, str]:
        self.files[f"{self.path}/{name}"] = content
        return {"file": name}

    def text(self, stem: str, text: str, *, suffix: str = ".md") -> str | dict[str, str]:
        """Reading drops a BOM and carriage returns, so text that has them stays in the JSON."""
        if not text or "\r" in text or text.startswith("\ufeff"):
            return text
        return self.file(stem + suffix, text.encode())

    def json(self, name: str, value: Mapping[str, Any]) -> dict[str, str]:
        source = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
        return self.file(name, f"{source}\n".encode())

    def finish(self, document: Mapping[str, Any]) -> dict[str, bytes]:
        header = {"$schema": f"../../{schema_path(self.kind)}", "format_version": VERSION}
        self.json(_document_name(self.kind), {**header, **document})
        return self.files


class FolderReader:
    def __init__(self, source: Source, schema: Mapping[str, Any]) -> None:
        self.source = source
        self.document: dict[str, Any] = parse_json(source.file.text())
        version = isinstance(self.document, dict) and self.document.pop("format_version", None)
        if type(version) is not int or version < 1:
            raise ValidationError("The file needs a format_version, as a whole number.")
        if version > VERSION:
            raise ValidationError(
                f"The file is in format version {version}, and this release reads up to "
                f"{VERSION}. Upgrade Agent Settings to import it."
            )
        self.document.pop("$schema", None)  # For editors.
        require_schema(self.document, schema)

    def file(self, reference: Mapping[str, str]) -> SourceFile:
        wanted = self.source.file.location.parent / reference["file"]
        for file in self.source.companions:
            if file.location == wanted:
                return file
        raise ValidationError(f"{reference['file']} is missing. Import the whole folder.")

    def text(self, value: str | Mapping[str, str]) -> str:
        if isinstance(value, str):
            return value
        return self.file(value).companion_text(value["file"])


Reader = Callable[[FolderReader, Destination], Draft]


def format_of(kind: Kind, read: Reader, properties: Mapping[str, Any], *required: str) -> Format:
    schema = record_of(properties, *required)
    return Format(
        kind,
        recognises=partial(is_document, kind),
        read=lambda source, into: [read(FolderReader(source, schema), into)],
        owns_folder=True,
    )


def is_document(kind: Kind, file: SourceFile) -> bool:
    return file.location.name.lower() == _document_name(kind)


def source_of(kind: Kind, folder: Mapping[str, bytes]) -> Source:
    """What a `FolderWriter` wrote, ready to be read."""
    files = [SourceFile(*each) for each in folder.items()]
    return Source(next(file for file in files if is_document(kind, file)), files)


def schema_path(kind: Kind) -> str:
    return f"schemas/{kind}{SCHEMA_SUFFIX}"


def is_schema(file: SourceFile) -> bool:
    return file.location.name.endswith(SCHEMA_SUFFIX)


def _document_name(kind: Kind) -> str:
    return f"{kind}.agentsettings.json"
