"""Reads who set each signing secret from the audit log, and suspends those of former admins."""

from typing import Any

from django.db import migrations


def find_holders(apps: Any, schema_editor: Any) -> None:
    users = apps.get_model("workspaces", "User").objects
    for app in apps.get_model("chat", "SlackApp").objects.all():
        event = app.workspace.audit_events.filter(action="slack.secret_set").order_by("id").last()
        if person := event and users.filter(email=event.actor).first():
            admins = app.workspace.memberships.filter(permission__codename__in=["admin", "owner"])
            app.set_by, app.is_suspended = person, not admins.filter(user=person).exists()
            app.save()


class Migration(migrations.Migration):
    dependencies = [("chat", "0002_secret_holder_and_repeats")]

    operations = [migrations.RunPython(find_holders, migrations.RunPython.noop)]
