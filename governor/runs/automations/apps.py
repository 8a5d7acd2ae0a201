from django.apps import AppConfig


class AutomationsConfig(AppConfig):
    name = "governor.runs.automations"

    def ready(self) -> None:
        from agentsettings.workspaces.services import holdings
        from capabilities.secrets import rotation
        from governor.runs import ending
        from governor.runs.automations import deliveries, services
        from governor.runs.automations.models import Automation
        from governor.runs.triggers import dependents

        dependents.register(Automation)
        holdings.finders.append(services.secrets_held)
        ending.on_ended.append(deliveries.announce_if_delivered)
        rotation.encrypted_models.append(Automation)
