"""Copying a live database into a backup. It changes nothing, so it does not migrate."""

from base64 import b64encode
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.db.models import JSONField, Model, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agentsettings.backup import archive, schema
from agentsettings.backup.archive import Manifest, Row, Table
from agentsettings.backup.engines import ROWS_AT_ONCE, engine
from agentsettings.common import vault
from agentsettings.common.errors import Conflict


def save(path: Path) -> Manifest:
    database, key = engine(), Fernet.generate_key()
    with archive.creating(path) as file, database.snapshot():
        created_at, migrations = timezone.now(), schema.applied_migrations()
        # Taken now, in case a rotation drops the snapshot's key while we read.
        ours = vault.cipher()
        _require_deployment(migrations)
        tables = {}
        for name, model in schema.present_tables().items():
            count = archive.write_rows(file, name, _rows(model, ours, Fernet(key)))
            serial = model._meta.auto_field
            last_id = database.last_id(name, serial.column) if serial else None
            tables[name] = Table(list(schema.columns_of(model)), count, last_id)
        moment = created_at.isoformat(timespec="seconds")
        manifest = Manifest(version("agentsettings"), moment, migrations, key.decode(), tables)
        archive.write_manifest(file, manifest)
    return manifest


def _require_deployment(migrations: list[list[str]]) -> None:
    if not migrations:
        raise Conflict(
            "There is nothing to back up. Set AGENTSETTINGS_HOME or DATABASE_URL as the server has."
        )
    if schema.unknown_among(migrations):
        raise Conflict("A newer release has migrated this database. Back it up with that release.")


def _rows(model: type[Model], ours: MultiFernet, files: Fernet) -> Iterator[Row]:
    columns = schema.columns_of(model)
    # As text, JSON's null differs from SQL's, and no number is rounded.
    selected = [
        Cast(field.attname, TextField()) if isinstance(field, JSONField) else field.attname
        for field in columns.values()
    ]
    for values in model._base_manager.order_by("pk").values_list(*selected).iterator(ROWS_AT_ONCE):
        row = dict(zip(columns, map(_plain, values), strict=True))
        if secret := row.get(vault.COLUMN):
            try:
                row[vault.COLUMN] = files.encrypt(ours.decrypt(secret)).decode()
            except InvalidToken:
                raise Conflict(
                    f"No key here opens the {model._meta.verbose_name} "
                    f"{row.get('name', values[0])}, so a backup could not give it back. "
                    "Set AGENTSETTINGS_ENCRYPTION_KEY as the server has, or replace the secret."
                ) from None
        yield list(row.values())


def _plain(value: Any) -> Any:
    """A JSON value that the column's `to_python` turns back into this one."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    return str(value)
