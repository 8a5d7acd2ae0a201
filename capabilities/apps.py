from typing import Any

from django.apps import AppConfig
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate


class CapabilitiesConfig(AppConfig):
    name = "capabilities"

    def ready(self) -> None:
        from agentsettings.workspaces.services import projects, workspaces
        from capabilities.mcps.presets import add_presets
        from capabilities.memories.services import memories_in_project
        from capabilities.skills.presets import add_built_in_skills

        workspaces.on_creation.append(lambda workspace: add_presets([workspace]))
        workspaces.on_creation.append(lambda workspace: add_built_in_skills([workspace]))
        projects.deletion_blockers.append(memories_in_project)
        post_migrate.connect(_add_new_presets, sender=self)


def _add_new_presets(**signal: Any) -> None:
    """Brings a release's new presets to the workspaces that are older than it."""
    from agentsettings.workspaces.models import Workspace
    from capabilities.mcps.presets import add_presets
    from capabilities.skills.presets import add_built_in_skills

    if "plan" not in signal:  # A flush, which leaves no workspace.
        return
    executor = MigrationExecutor(connection)
    tables_match_models = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    if tables_match_models:
        add_presets(Workspace.objects.all())
        add_built_in_skills(Workspace.objects.all())
