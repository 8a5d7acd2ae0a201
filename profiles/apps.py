from django.apps import AppConfig


class ProfilesConfig(AppConfig):
    name = "profiles"

    def ready(self) -> None:
        from agentsettings.workspaces.services import accounts, members, workspaces
        from profiles.services.built_ins import sync_built_ins
        from profiles.services.editing import forget_runner
        from profiles.services.lifecycle import promote_coder

        members.on_removal.append(forget_runner)
        workspaces.provisioners.append(sync_built_ins)
        accounts.on_coder_chosen.append(promote_coder)
