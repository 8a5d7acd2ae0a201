from django.apps import AppConfig


class WorkspacesConfig(AppConfig):
    name = "agentsettings.workspaces"

    def ready(self) -> None:
        from agentsettings import sweep, worker
        from agentsettings.workspaces.audit_log import retention

        sweep.jobs.append(retention.delete_expired_events)
        sweep.jobs.append(worker.prune_tasks)
