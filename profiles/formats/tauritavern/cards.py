"""The files that embed profiles: presets, and character cards as JSON or inside a PNG.

Only the profiles mean anything here. The rest belongs to a chat client, and is kept for export.
"""

import base64
import binascii
import json
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.validation import parse_json, require_schema
from profiles.formats import foreign
from profiles.formats.sources import SourceFile

PNG = b"\x89PNG\r\n\x1a\n"
# A card is base64 JSON in a text chunk. Where there are both, the first is the newer.
CARD_CHUNKS = (b"tEXtccv3\0", b"tEXtchara\0")
MOST_CHUNKS = 100_000
OBJECT = {"type": "object"}

Document = dict[str, Any]


def is_png_card(file: SourceFile) -> bool:
    return file.content.startswith(PNG) and any(mark in file.content for mark in CARD_CHUNKS)


def document_in(file: SourceFile) -> Document:
    if not file.content.startswith(PNG):
        return foreign.load(file, OBJECT)
    chunks = list(_chunks(file.content))
    for mark in CARD_CHUNKS:
        for chunk in chunks:
            if chunk.startswith(mark):
                return _decoded(chunk.removeprefix(mark))
    raise ValidationError("The picture holds no character card.")


def package_in(document: Document) -> Any:
    """The embedded profiles. A preset has them at the top, a character card under `data`."""
    for holder in (document, document.get("data")):
        match holder:
            case {"extensions": {"tauritavern": {"agentProfiles": package}}}:
                return package
    return None


def rewritten(file: SourceFile, change: Callable[[Document], Document]) -> bytes:
    """The same file with its JSON changed. A picture's other bytes stay as they are."""
    if not file.content.startswith(PNG):
        return foreign.json_bytes(change(document_in(file)))
    parts = [PNG]
    for chunk in _chunks(file.content):
        if mark := next(filter(chunk.startswith, CARD_CHUNKS), None):
            card = change(_decoded(chunk.removeprefix(mark)))
            chunk = mark + base64.b64encode(json.dumps(card, ensure_ascii=False).encode())
        parts += [struct.pack(">I", len(chunk) - 4), chunk, struct.pack(">I", zlib.crc32(chunk))]
    return b"".join(parts)


def _chunks(png: bytes) -> Iterator[bytes]:
    """Each is its four-letter type and its data. No pixel is decoded."""
    start = len(PNG)
    for _ in range(MOST_CHUNKS):
        end = start + 8 + int.from_bytes(png[start : start + 4])
        if end + 4 > len(png):
            break
        yield (chunk := png[start + 4 : end])
        if chunk.startswith(b"IEND"):
            return
        start = end + 4
    raise ValidationError("The picture is damaged or cut short.")


def _decoded(text: bytes) -> Document:
    try:
        card: Document = parse_json(base64.b64decode(text))
    except binascii.Error:
        raise ValidationError("The card in the picture is damaged.") from None
    require_schema(card, OBJECT)
    return card
