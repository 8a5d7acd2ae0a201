"""What outlives the helper: named values, and the outbox of events for the server."""

import hashlib
import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from governor.protocol.machines import MAX_EVENTS
from governor.runner.hooks.dialect import Json

MAX_BYTES = 200 * 1024 * 1024
# Half of what proxies commonly take.
BATCH_BYTES = 512 * 1024
SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS kept (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, event TEXT);
"""

log = logging.getLogger(__name__)


class Store:
    """There is one for each server, so that no server is sent another's events."""

    def __init__(self, folder: Path, url: str) -> None:
        file = folder / f"state-{hashlib.sha256(url.encode()).hexdigest()[:12]}.sqlite3"
        self._lock = threading.Lock()
        try:
            self._open(file)
        except sqlite3.OperationalError:  # Such as a full disk, which is no fault of the file's.
            raise
        except sqlite3.DatabaseError:
            log.exception("%s is damaged, so it is set aside with the events in it.", file)
            self._database.close()
            file.replace(file.with_suffix(".damaged"))
            self._open(file)

    def _open(self, file: Path) -> None:
        self._database = sqlite3.connect(file, check_same_thread=False)
        self._database.executescript(SCHEMA)

    def read(self, prefix: str) -> dict[str, Any]:
        rows = self._rows("SELECT name, value FROM kept WHERE name LIKE ?", f"{prefix}%")
        return {name: json.loads(value) for name, value in rows}

    def write(self, values: Mapping[str, Any], events: Iterable[Json] = ()) -> None:
        """All or nothing, and on disk before it returns. A value of None is deleted."""
        with self._lock, self._database as database:
            for name, value in values.items():
                database.execute("DELETE FROM kept WHERE name = ?", [name])
                if value is not None:
                    database.execute("INSERT INTO kept VALUES (?, ?)", [name, json.dumps(value)])
            stamped = ([json.dumps({**event, "at": time.time()})] for event in events)
            database.executemany("INSERT INTO outbox (event) VALUES (?)", stamped)

    def next_batch(self) -> list[Json]:
        batch: list[Json] = []
        size = 0
        for number, event in self._rows("SELECT * FROM outbox ORDER BY number LIMIT ?", MAX_EVENTS):
            if (size := size + len(event)) > BATCH_BYTES and batch:
                break
            batch.append({**json.loads(event), "number": number})
        return batch

    def drop_up_to(self, number: int) -> None:
        self._rows("DELETE FROM outbox WHERE number <= ?", number)

    def count_waiting(self) -> int:
        return int(self._rows("SELECT count(*) FROM outbox")[0][0])

    def is_full(self) -> bool:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return bool(self._rows(used)[0][0] > MAX_BYTES)

    def _rows(self, statement: str, *values: Any) -> list[Any]:
        with self._lock, self._database as database:
            return database.execute(statement, values).fetchall()
