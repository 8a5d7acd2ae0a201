from django.apps import AppConfig


class VisualConfig(AppConfig):
    name = "governor.runs.visual"

    def ready(self) -> None:
        from governor.runs.checks import post_flight
        from governor.runs.judging import services as judging
        from governor.runs.visual import check
        from profiles.visual_checks import VISUAL_VERIFY

        post_flight.CHECKS[VISUAL_VERIFY] = check.visual_verify
        judging.handlers[VISUAL_VERIFY] = check.take_judgement
