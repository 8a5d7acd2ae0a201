"""What SQLite and PostgreSQL each need said in their own way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import Any

from django.db import connection, transaction

from agentsettings.backup.archive import Row

# Few, because a row can hold a screenshot.
ROWS_AT_ONCE = 100


class Engine(ABC):
    stores_any_character: bool

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """Every read inside sees the same moment, and no writer waits for it."""

    @abstractmethod
    def lock(self, table: str) -> None:
        """Keeps other writers out until the transaction ends."""

    @abstractmethod
    def drop(self, table: str) -> None: ...

    @abstractmethod
    def fill(self, table: str, columns: list[str], rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def last_id(self, table: str, column: str) -> int | None:
        """The highest id ever given out, though its row may have been deleted."""

    @abstractmethod
    def set_last_id(self, table: str, column: str, last_id: int) -> None: ...


class SQLite(Engine):
    stores_any_character = True

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        # Not `atomic`, which the settings make take the write lock.
        _run("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.rollback()

    def lock(self, table: str) -> None:
        """The transaction has held the only write lock since it began."""

    def drop(self, table: str) -> None:
        _run(f"DROP TABLE {_quoted(table)}")

    def fill(self, table: str, columns: list[str], rows: Iterable[Row]) -> None:
        places = ", ".join(["%s"] * len(columns))
        insert = f"INSERT INTO {_quoted(table)} ({_quoted(*columns)}) VALUES ({places})"
        remaining = iter(rows)
        with connection.cursor() as cursor:
            while batch := list(islice(remaining, ROWS_AT_ONCE)):
                cursor.executemany(insert, batch)

    def last_id(self, table: str, column: str) -> int | None:
        return _run("SELECT seq FROM sqlite_sequence WHERE name = %s", table) or None

    def set_last_id(self, table: str, column: str, last_id: int) -> None:
        _run("DELETE FROM sqlite_sequence WHERE name = %s", table)
        _run("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", table, last_id)


class PostgreSQL(Engine):
    stores_any_character = False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with transaction.atomic():
            _run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield

    def lock(self, table: str) -> None:
        _run(f"LOCK TABLE {_quoted(table)}")

    def drop(self, table: str) -> None:
        _run(f"DROP TABLE {_quoted(table)} CASCADE")

    def fill(self, table: str, columns: list[str], rows: Iterable[Row]) -> None:
        statement = f"COPY {_quoted(table)} ({_quoted(*columns)}) FROM STDIN"
        with (
            connection.wrap_database_errors,
            connection.cursor() as cursor,
            cursor.copy(statement) as copy,
        ):
            for row in rows:
                copy.write_row(row)
        _run(f"ANALYZE {_quoted(table)}")

    def last_id(self, table: str, column: str) -> int | None:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
        return _run(query, _quoted(table), column) or None

    def set_last_id(self, table: str, column: str, last_id: int) -> None:
        _run("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", _quoted(table), column, last_id)


def engine() -> Engine:
    return SQLite() if connection.vendor == "sqlite" else PostgreSQL()


def has_rows(table: str) -> bool:
    return bool(_run(f"SELECT 1 FROM {_quoted(table)} LIMIT 1"))


def empty(table: str) -> None:
    _run(f"DELETE FROM {_quoted(table)}")


def _run(statement: str, *parameters: Any) -> Any:
    """Returns the first value, if the statement gives any."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        row = cursor.fetchone() if cursor.description else None
    return row[0] if row else None


def _quoted(*names: str) -> str:
    return ", ".join(map(connection.ops.quote_name, names))
