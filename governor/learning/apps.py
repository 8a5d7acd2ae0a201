from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "governor.learning"

    def ready(self) -> None:
        from agentsettings import sweep
        from governor.learning import evidence, kinds, least_privilege, selection  # noqa: F401
        from governor.runs import ending, plans

        plans.model_choosers.append(selection.choose_model)
        ending.on_ended.append(evidence.learn_from)
        sweep.jobs.append(least_privilege.review_grants)
