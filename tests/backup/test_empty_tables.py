"""A first start and a restore take a short cut through the migrations."""

import pytest
from django.db import connection

pytestmark = pytest.mark.processes

SCHEMA = {
    "sqlite": "SELECT name, sql FROM sqlite_master",
    "postgresql": """
        SELECT table_name, concat_ws(
            ' ', column_name, data_type, character_maximum_length, numeric_precision, numeric_scale,
            is_nullable, column_default, is_identity, generation_expression, collation_name
        ) FROM information_schema.columns WHERE table_schema = 'public'
        UNION SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'
        UNION SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
        WHERE connamespace = 'public'::regnamespace
    """,
}


def print_schema():
    with connection.cursor() as cursor:
        cursor.execute(SCHEMA[connection.vendor])
        print(*sorted(map(repr, cursor.fetchall())), sep="\n")


def test_it_makes_the_schema_that_django_makes(site):
    ours, djangos = site(), site()
    ours.migrate()
    djangos.manage("migrate")
    made, expected = (each.call("print_schema", "test_empty_tables") for each in (ours, djangos))
    assert "runs_run" in made
    assert made.splitlines() == expected.splitlines()
