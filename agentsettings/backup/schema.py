"""The tables as they stood after a given set of migrations, which may not be today's."""

from collections.abc import Iterable, Sequence

from django.core.management import call_command
from django.db import connection
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.migrations.state import ProjectState
from django.db.models import Field, Model

from agentsettings.common.empty_tables import EmptyTables

Tables = dict[str, type[Model]]
# Installed only where single sign-on is set, and its tables stay empty. A backup leaves it out.
OPTIONAL_APP = "socialaccount"


def applied_migrations() -> list[list[str]]:
    applied = MigrationRecorder(connection).applied_migrations()
    return sorted([app, name] for app, name in applied if app != OPTIONAL_APP)


def unknown_among(migrations: Iterable[Sequence[str]]) -> list[str]:
    on_disk = MigrationLoader(None).disk_migrations
    squashed = [tuple(key) for migration in on_disk.values() for key in migration.replaces]
    known = {*on_disk, *squashed}
    return [f"{app}.{name}" for app, name in migrations if (app, name) not in known]


def present_tables() -> Tables:
    state = ProjectState()
    for migration in _applied_in_order(MigrationExecutor(connection)):
        migration.mutate_state(state, preserve=False)
    return _tables(state)


def create_tables(migrations: Iterable[Sequence[str]]) -> Tables:
    """Applies just these migrations to a database with no tables."""
    # Django picks between a squashed migration and its originals by what is recorded as applied.
    recorder = MigrationRecorder(connection)
    for app, name in migrations:
        recorder.record_applied(app, name)
    executor = MigrationExecutor(connection)
    recorder.flush()
    plan = [(migration, False) for migration in _applied_in_order(executor)]
    state = executor.migrate([], plan, EmptyTables())
    state.clear_delayed_apps_cache()
    # Migrating makes some of PostgreSQL's foreign keys immediate. This defers them all again.
    connection.check_constraints()
    return _tables(state)


def migrate_forward() -> None:
    """Inside the caller's transaction."""

    def settle(*progress: object) -> None:
        # PostgreSQL alters no table that has deferred checks outstanding.
        connection.check_constraints()

    settle()
    executor = MigrationExecutor(connection, settle)
    executor.migrate(executor.loader.graph.leaf_nodes())
    # With nothing left to apply, this adds the permissions and built-ins of this release.
    call_command("migrate", verbosity=0, interactive=False)


def columns_of(model: type[Model]) -> dict[str, Field]:
    fields = model._meta.local_concrete_fields
    return {str(field.column): field for field in fields if not field.generated}


def _applied_in_order(executor: MigrationExecutor) -> list[Migration]:
    loader = executor.loader
    plan = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
    return [step for step, _ in plan if (step.app_label, step.name) in loader.applied_migrations]


def _tables(state: ProjectState) -> Tables:
    models = state.apps.get_models(include_auto_created=True)
    stored = [model for model in models if model._meta.managed and not model._meta.proxy]
    return {
        model._meta.db_table: model for model in stored if model._meta.app_label != OPTIONAL_APP
    }
