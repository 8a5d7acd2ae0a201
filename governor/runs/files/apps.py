from django.apps import AppConfig


class FilesConfig(AppConfig):
    name = "governor.runs.files"

    def ready(self) -> None:
        from governor.runs import launching, threads
        from governor.runs.files import artifacts

        launching.on_created += [artifacts.demand_artifact, threads.give_initial_context]
