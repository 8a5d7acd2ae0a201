from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate


class WorkspacesConfig(AppConfig):
    name = "agentsettings.workspaces"

    def ready(self) -> None:
        from django.contrib.sessions.backends.db import SessionStore

        from agentsettings import sweep, worker
        from agentsettings.workspaces.audit_log import retention

        sweep.jobs.append(retention.delete_expired_events)
        sweep.jobs.append(worker.prune_tasks)
        sweep.jobs.append(SessionStore.clear_expired)
        post_migrate.connect(_provision_after_upgrade, sender=self)


def _provision_after_upgrade(**signal: Any) -> None:
    from agentsettings.workspaces.services.workspaces import provision_all

    if "plan" not in signal:  # A flush, which leaves no workspace.
        return
    executor = MigrationExecutor(connection)
    tables_match_models = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    if tables_match_models:
        provision_all()
