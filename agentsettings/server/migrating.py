"""Bringing the database up to date, one process at a time across all nodes."""

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from agentsettings.common.empty_tables import EmptyTables

# Any number that nothing else in the database locks.
ADVISORY_LOCK = int.from_bytes(b"migrate")


def migrate() -> None:
    django.setup()
    with FileLock(settings.HOME / "migrate.lock"):
        try:
            if connection.vendor == "postgresql":
                # Held until the connection closes, so a node that dies lets go.
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
            if not connection.introspection.table_names():
                executor = MigrationExecutor(connection)
                executor.migrate(executor.loader.graph.leaf_nodes(), state=EmptyTables())
            call_command("migrate", verbosity=0, interactive=False)
        finally:
            connections.close_all()
