from django.apps import AppConfig


class ChatConfig(AppConfig):
    name = "governor.runs.chat"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.workspaces.services import holdings
        from capabilities.secrets import rotation
        from governor.runs.chat import services, slack
        from governor.runs.chat.models import SlackApp

        holdings.finders.append(services.held_in_slack)
        rotation.encrypted_models.append(SlackApp)
        sweep.jobs.append(slack.forget_old_requests)
