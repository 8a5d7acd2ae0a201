"""Copies of the test database that take turns behind the same application."""

import gc
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from django.db import connections

from tests.benchmarks.scale.addresses import landmarks
from tests.benchmarks.scale.workspace import History


@dataclass(frozen=True)
class Visit:
    ms: float
    status: int
    size: int
    statements: list[tuple[float, str]]
    """Each with its milliseconds."""


class Site:
    def __init__(self, database):
        self.database, self.placeholders = database, {}

    @contextmanager
    def current(self):
        usual, connections["default"] = connections["default"], self.database
        try:
            yield
        finally:
            connections["default"] = usual

    def fill(self, subjects, scale, history):
        if self.database.vendor == "sqlite":  # The usual cache is too small to fill indexes fast.
            self.database.cursor().execute("PRAGMA cache_size=-800000")
        with self.current():
            history(subjects, scale).write()
            self.placeholders = subjects.made | {"workspace": subjects.workspace} | landmarks()
        if self.database.vendor == "postgresql":
            # As autovacuum soon would. Nothing analyses a deployment's SQLite.
            self.database.cursor().execute("VACUUM ANALYZE")
        self.database.close()  # The next connection has the usual settings.

    def visitor(self, client, address, headers=None):
        return partial(self._visit, client, f"/{address.format_map(self.placeholders)}", headers)

    def _visit(self, client, path, headers):
        statements = []

        def note(execute, sql, *arguments):
            start = time.perf_counter()
            result = execute(sql, *arguments)
            statements.append((1000 * (time.perf_counter() - start), sql))
            return result

        with self.current(), self.database.execute_wrapper(note), _no_collection():
            start = time.perf_counter()
            response = client.get(path, headers=headers)
            size = len(response.getvalue())
            ms = 1000 * (time.perf_counter() - start)
        return Visit(ms, response.status_code, size, statements)


@contextmanager
def site(subjects, scale, history=History):
    """A copy of the test database as it is now, filled to that scale."""
    original, suffix = connections["default"], f"times_{scale}"
    original.close()  # Neither engine copies a database that is open.
    original.creation.clone_test_db(suffix, verbosity=0, autoclobber=True)
    database = original.copy()
    database.settings_dict = original.creation.get_test_db_clone_settings(suffix)
    try:
        (filled := Site(database)).fill(subjects, scale, history)
        yield filled
    finally:
        database.close()
        original.creation._destroy_test_db(database.settings_dict["NAME"], verbosity=0)


@contextmanager
def _no_collection():
    """Otherwise one request pays for the garbage of those before it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
