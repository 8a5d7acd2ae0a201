from django.apps import AppConfig


class InboxConfig(AppConfig):
    name = "governor.inbox"

    def ready(self) -> None:
        from agentsettings import sweep
        from governor.inbox import services

        sweep.jobs.append(services.expire_overdue)
