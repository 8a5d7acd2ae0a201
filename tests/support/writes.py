from contextlib import contextmanager

from django.db import connection, transaction

HUGE = "x" * 1_000_000


@contextmanager
def huge_writes():
    """Yields the statements that stored `HUGE` or more, and then undoes every write."""
    found = []

    def watch(execute, sql, params, many, context):
        if sql.startswith(("INSERT", "UPDATE")) and len(str(params)) > len(HUGE):
            found.append(sql[:60])
        return execute(sql, params, many, context)

    with transaction.atomic(), connection.execute_wrapper(watch):
        yield found
        transaction.set_rollback(True)
