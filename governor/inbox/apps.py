from django.apps import AppConfig
from django.db.models.signals import pre_delete


class InboxConfig(AppConfig):
    name = "governor.inbox"

    def ready(self) -> None:
        from agentsettings import sweep
        from capabilities.mcps import pinning
        from capabilities.models import McpServer
        from governor.inbox import services, tool_changes

        sweep.jobs.append(services.expire_overdue)
        pinning.on_hold_changed.append(tool_changes.follow_hold)
        pre_delete.connect(tool_changes.forget_server, sender=McpServer)
