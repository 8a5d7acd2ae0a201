"""Works out who knows each signing secret, and which trigger started each run."""

import secrets
from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery

from agentsettings.common import vault


def fill_in_automations(apps: Any, schema_editor: Any) -> None:
    automations = apps.get_model("triggers", "Automation").objects
    automations.update(secret_holder=F("author"))
    # Whoever has left still knows the secret, and no later removal would end it.
    for automation in list(automations.exclude(workspace__memberships__user=F("author"))):
        unknown = vault.encrypt(secrets.token_hex(32))
        automations.filter(pk=automation.pk).update(secret_holder=None, ciphertext=unknown)
    deliveries = apps.get_model("triggers", "Delivery").objects
    name = deliveries.filter(run=OuterRef("pk")).order_by().values("automation__name")
    runs = apps.get_model("runs", "Run").objects
    runs.filter(pk__in=deliveries.values("run")).update(trigger=Subquery(name))


def name_scheduled_runs(apps: Any, schema_editor: Any) -> None:
    firings = apps.get_model("triggers", "Firing").objects
    name = firings.filter(run=OuterRef("pk")).order_by().values("schedule__name")
    runs = apps.get_model("runs", "Run").objects
    runs.filter(pk__in=firings.values("run")).update(trigger=Subquery(name))


def find_slack_holders(apps: Any, schema_editor: Any) -> None:
    """The audit log says who set each secret. Those of former admins are suspended."""
    users = apps.get_model("workspaces", "User").objects
    for app in apps.get_model("triggers", "SlackApp").objects.all():
        event = app.workspace.audit_events.filter(action="slack.secret_set").order_by("id").last()
        if person := event and users.filter(email=event.actor).first():
            admins = app.workspace.memberships.filter(permission__codename__in=["admin", "owner"])
            app.set_by, app.is_suspended = person, not admins.filter(user=person).exists()
            app.save()


class Migration(migrations.Migration):
    dependencies = [("triggers", "0002_secret_holders")]

    operations = [
        migrations.RunPython(fill_in_automations, migrations.RunPython.noop),
        migrations.RunPython(name_scheduled_runs, migrations.RunPython.noop),
        migrations.RunPython(find_slack_holders, migrations.RunPython.noop),
    ]
