from django.apps import AppConfig


class QueueConfig(AppConfig):
    name = "governor.runs.queue"

    def ready(self) -> None:
        from agentsettings import sweep
        from governor.runs.queue import recovery

        sweep.jobs += [recovery.watch_runners, recovery.forget_old_runners]
