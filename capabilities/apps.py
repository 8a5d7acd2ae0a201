from django.apps import AppConfig


class CapabilitiesConfig(AppConfig):
    name = "capabilities"

    def ready(self) -> None:
        from agentsettings.workspaces.services import projects, workspaces
        from capabilities.mcps.presets import add_presets
        from capabilities.memories.services import memories_in_project
        from capabilities.skills.presets import add_built_in_skills

        workspaces.provisioners.append(add_presets)
        workspaces.provisioners.append(add_built_in_skills)
        projects.deletion_blockers.append(memories_in_project)
