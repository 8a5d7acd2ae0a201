from django.apps import AppConfig


class JudgingConfig(AppConfig):
    name = "governor.runs.judging"

    def ready(self) -> None:
        from agentsettings import sweep
        from governor.runs import ending
        from governor.runs.judging import services
        from governor.runs.queue import recovery

        ending.on_ended += [services.deliver_judgement, services.dismiss_judges]
        recovery.on_requeued.append(services.forget_verdict)
        sweep.jobs.append(services.give_up_on_unclaimed)
