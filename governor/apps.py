"""The only place where a lower layer is handed an upper one."""

from typing import Any

from django.apps import AppConfig, apps
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate, pre_delete


class GovernorConfig(AppConfig):
    name = "governor"

    def ready(self) -> None:
        from agentsettings.workspaces import above as workspaces
        from capabilities.models import McpServer
        from governor import contents, sequels
        from governor.inbox import tool_changes
        from governor.runs import above as runs

        workspaces.contents = contents
        runs.sequels = sequels
        pre_delete.connect(tool_changes.forget_server, sender=McpServer)
        # Only an app with models is sent this signal.
        post_migrate.connect(_finish_upgrade, sender=apps.get_app_config("workspaces"))
        _load_declarations()


def _load_declarations() -> None:
    """Importing these declares their built-in tools, kinds of decision and audited actions."""
    # ruff: noqa: F401
    from governor.gateway import builtins, calls
    from governor.learning import proposals, rule_proposals
    from governor.learning.rollouts import services as rollouts
    from governor.support import services


def _finish_upgrade(**signal: Any) -> None:
    from agentsettings.workspaces.services.workspaces import provision_all
    from governor.support.staff import support_group

    if "plan" not in signal:  # A flush, which leaves no workspace.
        support_group()
        return
    executor = MigrationExecutor(connection)
    tables_match_models = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    if tables_match_models:
        provision_all()
        support_group()
