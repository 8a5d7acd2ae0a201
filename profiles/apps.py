from django.apps import AppConfig


class ProfilesConfig(AppConfig):
    name = "profiles"

    def ready(self) -> None:
        from agentsettings.workspaces.services import members
        from profiles.services.editing import forget_runner

        members.on_removal.append(forget_runner)
