from django.apps import AppConfig

from agentsettings import sweep


class GatewayConfig(AppConfig):
    name = "governor.gateway"

    def ready(self) -> None:
        # Importing these declares their tools and their audited actions.
        from governor.gateway import budgets, calls  # noqa: F401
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
        from governor.gateway.holds import closing, ledger
        from governor.runs import ending
        from governor.runs.queue import recovery

        ending.on_ended.append(closing.close_those_of)
        recovery.on_requeued.append(ledger.forget_withdrawn)
        sweep.jobs += [closing.close_those_over, budgets.prune_charges]
