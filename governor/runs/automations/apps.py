from django.apps import AppConfig


class AutomationsConfig(AppConfig):
    name = "governor.runs.automations"

    def ready(self) -> None:
        from capabilities.secrets import rotation
        from governor.runs import ending
        from governor.runs.automations import deliveries
        from governor.runs.automations.models import Automation
        from governor.runs.triggers import dependents

        dependents.register(Automation)
        ending.on_ended.append(deliveries.announce_if_delivered)
        rotation.encrypted_models.append(Automation)
