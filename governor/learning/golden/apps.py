from django.apps import AppConfig


class GoldenConfig(AppConfig):
    name = "governor.learning.golden"

    def ready(self) -> None:
        from agentsettings import sweep
        from agentsettings.backup import aftermath
        from agentsettings.workspaces.services import holdings
        from governor.learning.golden import grading, scheduling
        from governor.runs import ending
        from governor.runs.judging import services as judging

        ending.on_ended.append(grading.grade_if_audited)
        judging.handlers[grading.RUBRIC] = grading.take_verdict
        holdings.finders.append(scheduling.schedules_held)
        sweep.jobs.append(scheduling.fire_due_audits)
        aftermath.on_restored.append(scheduling.skip_due_audits)
