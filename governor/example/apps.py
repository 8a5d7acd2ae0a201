from django.apps import AppConfig


class ExampleConfig(AppConfig):
    name = "governor.example"

    def ready(self) -> None:
        from agentsettings.workspaces.services import workspaces
        from governor.example import story

        workspaces.on_example.append(story.play)
