"""Rows as a download: CSV that is safe to open in a spreadsheet, or JSON lines, which are exact."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpRequest, StreamingHttpResponse

from agentsettings.common.characters import storable
from agentsettings.web.rendering import streamed_download

Format = Literal["csv", "jsonl"]
Batches = Iterable[Iterable[Mapping[str, Any]]]

# Where a spreadsheet expects semicolons between cells, quoting does not hold a cell together, and
# a formula could also start after a semicolon or on a new line. Full-width signs count too.
FORMULA_START = re.compile(
    r'^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[ "\xa0\u3000]*[-=+@\uff0d\uff1d\uff0b\uff20])'
)
# Excel holds 32,767 UTF-16 units in a cell, and can read the rest as new cells, which may be run.
LONGEST_CELL = 32_000
CUT = " [cut to fit a cell]"


def export(
    request: HttpRequest, name: str, columns: Sequence[str], batches: Batches, kind: Format = "csv"
) -> StreamingHttpResponse:
    """Make each batch a query of its own, so that a slow download holds no cursor open."""
    if kind == "csv":
        chunks, content_type = _csv(columns, batches), "text/csv; charset=utf-8"
    else:
        chunks, content_type = _json_lines(columns, batches), "application/jsonl"
    return streamed_download(request, chunks, filename=f"{name}.{kind}", content_type=content_type)


def _json_lines(columns: Sequence[str], batches: Batches) -> Iterator[bytes]:
    encode = DjangoJSONEncoder().encode
    for rows in batches:
        yield "".join(f"{encode({name: row[name] for name in columns})}\n" for row in rows).encode()


def _csv(columns: Sequence[str], batches: Batches) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _csv_lines([columns])  # Without the mark, Excel guesses the encoding.
    for rows in batches:
        yield _csv_lines([_csv_cell(row[name]) for name in columns] for row in rows)


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return _fitted(FORMULA_START.sub("'", storable(value))) if isinstance(value, str) else value


def _fitted(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + CUT


def _csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
