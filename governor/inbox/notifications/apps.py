from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "governor.inbox.notifications"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.backup import aftermath
        from capabilities.secrets import rotation
        from governor.inbox import services
        from governor.inbox.notifications import delivery
        from governor.inbox.notifications.models import Channel

        services.on_raised.append(delivery.announce)
        rotation.encrypted_models.append(Channel)
        sweep.jobs.append(delivery.enqueue_due)
        aftermath.on_restored.append(delivery.drop_unsent)
