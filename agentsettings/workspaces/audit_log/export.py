"""Events as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from agentsettings.workspaces.audit_log.search import Search

BATCH = 1000
COLUMNS = [
    "id", "created_at", "actor", "action", "target", "outcome", "rule", "run_id", "profile_id",
    "profile_version", "detail",
]  # fmt: skip

# Where a spreadsheet expects semicolons between cells, quoting does not hold a cell together, and
# a formula could also start after a semicolon or on a new line. Full-width signs count too.
FORMULA_START = re.compile(
    r'^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[ "\xa0\u3000]*[-=+@\uff0d\uff1d\uff0b\uff20])'
)


def csv_chunks(search: Search) -> Iterator[bytes]:
    """Each chunk is a query of its own, so a slow download holds no cursor open."""
    yield codecs.BOM_UTF8 + _lines([COLUMNS])  # Without the mark, Excel guesses the encoding.
    found = search.page(BATCH)
    while True:
        yield _lines([_cell(getattr(event, name)) for name in COLUMNS] for event in found.items)
        if found.older is None:
            return
        found = search.page(BATCH, before=found.older)


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return FORMULA_START.sub("'", value) if isinstance(value, str) else value


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
