from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "governor.runs.schedules"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.backup import aftermath
        from governor.runs import ending
        from governor.runs.schedules import services
        from governor.runs.schedules.models import Schedule
        from governor.runs.triggers import dependents

        dependents.register(Schedule)
        ending.on_ended.append(services.announce_if_scheduled)
        sweep.jobs.append(services.fire_due_schedules)
        aftermath.on_restored.append(services.skip_due_schedules)
