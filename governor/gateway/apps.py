from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "governor.gateway"

    def ready(self) -> None:
        # Importing these declares their tools and their audited actions.
        from governor.gateway import calls  # noqa: F401
        from governor.gateway.builtins import (  # noqa: F401
            agents,
            backlog,
            files,
            judging,
            memories,
            permissions,
            projects,
            runs,
            schedules,
            scripts,
            skills,
            tasks,
            threads,
        )
        from governor.gateway.holds import ledger
        from governor.runs.queue import recovery

        recovery.on_requeued.append(ledger.forget_withdrawn)
