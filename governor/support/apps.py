from typing import Any

from django.apps import AppConfig, apps
from django.db.models.signals import post_migrate


class SupportConfig(AppConfig):
    name = "governor.support"

    def ready(self) -> None:
        from governor.support import services  # noqa: F401  Declares its audited actions.

        # Only an app with models is sent the signal.
        post_migrate.connect(_sync_group, sender=apps.get_app_config("workspaces"))


def _sync_group(**signal: Any) -> None:
    from governor.support.staff import support_group

    try:
        signal.get("apps", apps).get_model("workspaces", "User")
    except LookupError:  # Migrated backwards, so the group's tables may be gone too.
        return
    support_group()
