"""Loading a backup, in one transaction: however it is stopped, the database is as it was."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Field, JSONField, Model
from django_tasks_db.models import DBTaskResult

from agentsettings.backup import archive, engines, schema
from agentsettings.backup.archive import Manifest, Row
from agentsettings.common import vault
from agentsettings.common.characters import storable
from agentsettings.common.errors import Conflict, Refusal
from agentsettings.workspaces import above
from agentsettings.workspaces.audit import WorkspaceAction, record_in
from agentsettings.workspaces.models import User, Workspace

JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def record_restore(backed_up_at: str) -> None:
    for workspace in Workspace.objects.all():
        detail = {"backed_up_at": backed_up_at}
        record_in(workspace, "system", WorkspaceAction.WORKSPACE_RESTORED, workspace, detail)


def call_off_pending_work() -> None:
    Session.objects.all().delete()
    DBTaskResult.objects.filter(finished_at=None).delete()
    above.contents.call_off_pending_work()


def restore(path: Path, *, keep_pending: bool = False) -> tuple[Manifest, Counter[str]]:
    """Also returns, by column, how many values held a character that the engine cannot store."""
    with archive.opening(path) as (file, manifest):
        _require_not_newer(manifest)
        # SQLite changes tables only with these checks off. `migrate_forward` makes up for them.
        with connection.constraint_checks_disabled(), transaction.atomic():
            _clear_unused_database()
            loader = Loader(file, manifest)
            loader.load(schema.create_tables(manifest.migrations))
            schema.migrate_forward()
            record_restore(manifest.created_at)
            if not keep_pending:
                call_off_pending_work()
    return manifest, loader.altered


class Loader:
    def __init__(self, file: ZipFile, manifest: Manifest) -> None:
        self.file, self.manifest, self.engine = file, manifest, engines.engine()
        self.altered: Counter[str] = Counter()

    def load(self, tables: schema.Tables) -> None:
        expected = {name: set(schema.columns_of(model)) for name, model in tables.items()}
        if expected != {name: set(table.columns) for name, table in self.manifest.tables.items()}:
            raise Refusal("The backup's tables are not those that its migrations make.")
        for name in tables:
            engines.empty(name)  # A migration may have added rows, which the backup has too.
        for name, model in tables.items():
            table = self.manifest.tables[name]
            try:
                self.engine.fill(name, table.columns, self._rows(name, model))
            except (InvalidToken, TypeError, ValidationError, ValueError):
                raise Refusal(f"The backup is damaged: {name} cannot be read.") from None
            # The audit log speaks of deleted rows by id, so their ids must stay used.
            if table.last_id and (serial := model._meta.auto_field):
                self.engine.set_last_id(name, serial.column, table.last_id)

    def _rows(self, table: str, model: type[Model]) -> Iterator[Row]:
        columns = schema.columns_of(model)
        fields = [columns[name] for name in self.manifest.tables[table].columns]
        # `connection` looks this up on every use, which is most of the cost of a value.
        database = connections[DEFAULT_DB_ALIAS]
        for row in archive.read_rows(self.file, table):
            yield [self._stored(*pair, database) for pair in zip(fields, row, strict=True)]

    def _stored(self, field: Field, value: Any, database: Any) -> Any:
        if value and field.column == vault.COLUMN:
            return vault.cipher().encrypt(Fernet(self.manifest.key).decrypt(value)).decode()
        is_json = isinstance(field, JSONField)
        if isinstance(value, str) and not self.engine.stores_any_character:
            cleaned = _storable_json(value) if is_json else storable(value)
            if cleaned != value:
                self.altered[f"{field.model._meta.db_table}.{field.column}"] += 1
                value = cleaned
        if value is None or is_json:
            return value
        return field.get_db_prep_save(field.to_python(value), database)


def _storable_json(document: str) -> str:
    def clean(string: re.Match[str]) -> str:
        text = json.loads(string[0])
        return string[0] if storable(text) == text else json.dumps(storable(text))

    return JSON_STRING.sub(clean, document) if "\\u" in document else document


def _require_not_newer(manifest: Manifest) -> None:
    def numbers(release: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", release)[:3]]

    ours = version("agentsettings")
    advice = "Upgrade, then try again."
    if numbers(manifest.release) > numbers(ours):
        raise Refusal(f"The backup is from release {manifest.release}; this is {ours}. {advice}")
    if unknown := schema.unknown_among(manifest.migrations):
        raise Refusal(f"The backup has a migration that this release lacks, {unknown[0]}. {advice}")


def _clear_unused_database() -> None:
    """A server that was started but never set up leaves tables, perhaps of another release."""
    engine, present = engines.engine(), set(connection.introspection.table_names())
    ours = {
        *connection.introspection.django_table_names(),
        *schema.present_tables(),
        MigrationRecorder.Migration._meta.db_table,
        settings.CACHES["default"]["LOCATION"],
    }
    advice = "Restore into a new AGENTSETTINGS_HOME, or an empty DATABASE_URL."
    for table in sorted(present & {User._meta.db_table, Workspace._meta.db_table}):
        engine.lock(table)
        if engines.has_rows(table):
            raise Conflict(f"This database already has people or workspaces. {advice}")
    if foreign := present - ours:
        raise Conflict(f"This database has a table that is not ours, {min(foreign)}. {advice}")
    for table in present:
        engine.drop(table)
