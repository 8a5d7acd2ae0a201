from django.apps import AppConfig


class OverlaysConfig(AppConfig):
    name = "profiles.overlays"

    def ready(self) -> None:
        from agentsettings.workspaces.services import members
        from profiles.overlays.services import forget_member

        members.on_removal.append(forget_member)
