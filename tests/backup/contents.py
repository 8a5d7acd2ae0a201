"""Filling and reading a whole database, in a site's own process and without the backup's code."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from uuid import uuid4

from django.apps import apps
from django.db import connection, models, transaction
from django.db.models import Value

from agentsettings.common import vault
from agentsettings.workspaces.models import Project, User, Workspace
from agentsettings.workspaces.services.accounts import user_create
from agentsettings.workspaces.services.workspaces import example_create
from capabilities.secrets.services import secret_put
from governor.runs.models import Run
from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL

SECRET = "made-up-sécret-🔑"
TEXT = "\\N\t'\"\r\n%s \\ é 😀 \u2028 "
AWKWARD = {
    models.BooleanField: True,
    models.BinaryField: bytes(range(256)),
    models.DateTimeField: datetime(2031, 3, 30, 1, 2, 3, 456789, UTC),
    models.DateField: date(2032, 2, 29),
    models.DecimalField: Decimal("1234.0001"),
    models.FloatField: 0.1 + 0.2,
    models.JSONField: {TEXT: [None, 2**70, 1e-7, "null", "\\u0000"]},
    models.TextField: TEXT,
}
# What a check constraint asks of a row.
CONSTRAINED = {
    "django_tasks_database_dbtaskresult": {"priority": 0},
    "profiles_overlay": {"person": None},
    "triggers_schedule": {"evaluates": None},
}
serial = count(1)


def fill_example():
    owner = example_create(user_create(email=EMAIL, password=PASSWORD))
    secret_put(owner, "TOKEN", SECRET)


def owner():
    return User.objects.get(email=EMAIL)


def fill_empty_tables():
    """With a row of awkward values each."""
    for model in _models():
        _some_row_of(model)


@transaction.atomic
def fill_every_table():
    fill_example()
    fill_empty_tables()
    Run.objects.filter(pk=1).update(
        answer=TEXT * 50_000,
        cost_usd=Decimal("123456789.000001"),
        report=Value(None, models.JSONField()),
    )
    # Its id must stay used.
    Project.objects.create(workspace=Workspace.objects.get(), name="deleted").delete()


def add_nul():
    Run.objects.filter(pk=1).update(answer="a\0b", report={"summary": "c\0d"})


def add_overlong_text():
    Run.objects.filter(pk=1).update(branch="x" * 201)


def dump():
    """Prints every table's rows, and the id that its next row would get."""
    tables = {model._meta.db_table: _rows(model) for model in _models()}
    assert set(connection.introspection.table_names()) == {*tables, "cache", "django_migrations"}
    with transaction.atomic():
        next_id = Project.objects.create(workspace=Workspace.objects.first(), name="next").pk
        transaction.set_rollback(True)
    print(json.dumps(tables | {"next project": next_id}, default=_exactly))


def _models():
    return [m for m in apps.get_models(include_auto_created=True) if not m._meta.proxy]


def _rows(model):
    json_fields = [f.name for f in model._meta.fields if isinstance(f, models.JSONField)]
    nulls = {f"{name}_is_sql_null": models.Q(**{f"{name}__isnull": True}) for name in json_fields}
    rows = list(model._base_manager.annotate(**nulls).order_by("pk").values())
    for row in rows:
        if row.get("ciphertext"):
            row["ciphertext"] = (
                vault.cipher().decrypt(row["ciphertext"]).decode(errors="backslashreplace")
            )
    return rows


def _exactly(value):
    return bytes(value).hex() if isinstance(value, bytes | memoryview) else str(value)


def _some_row_of(model):
    if row := model._base_manager.order_by("pk").first():
        return row
    fields = [field for field in model._meta.fields if field is not model._meta.auto_field]
    values = {field.name: _awkward(field) for field in fields}
    row = model(**values | CONSTRAINED.get(model._meta.db_table, {}))
    model._base_manager.bulk_create([row])
    return row


def _awkward(field):
    if field.is_relation:
        return None if field.related_model is field.model else _some_row_of(field.related_model)
    if field.name == "ciphertext":
        return vault.encrypt(SECRET)
    if field.choices:
        return field.choices[-1][0]
    if isinstance(field, models.UUIDField):
        return uuid4()
    if isinstance(field, models.CharField):
        return f"{next(serial)}{TEXT}"[: field.max_length]
    if isinstance(field, models.IntegerField):
        return 2**62 if isinstance(field, models.BigIntegerField) else 32_767
    return next(value for kind, value in AWKWARD.items() if isinstance(field, kind))
