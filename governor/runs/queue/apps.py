from django.apps import AppConfig


class QueueConfig(AppConfig):
    name = "governor.runs.queue"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.workspaces.services import holdings
        from governor.runs.queue import recovery, tokens

        holdings.finders.append(tokens.runner_tokens_held)
        sweep.jobs += [recovery.watch_runners, recovery.forget_old_runners]
