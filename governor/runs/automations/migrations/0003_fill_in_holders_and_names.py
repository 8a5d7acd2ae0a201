import secrets
from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery

from capabilities import vault


def fill_in(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    automations = apps.get_model("automations", "Automation").objects.using(alias)
    automations.update(secret_holder=F("author"))
    # Whoever has left still knows the secret, and no later removal would end it.
    for automation in list(automations.exclude(workspace__memberships__user=F("author"))):
        unknown = vault.encrypt(secrets.token_hex(32))
        automations.filter(pk=automation.pk).update(secret_holder=None, ciphertext=unknown)
    deliveries = apps.get_model("automations", "Delivery").objects.using(alias)
    name = deliveries.filter(run=OuterRef("pk")).order_by().values("automation__name")
    runs = apps.get_model("runs", "Run").objects.using(alias)
    runs.filter(pk__in=deliveries.values("run")).update(trigger=Subquery(name))


class Migration(migrations.Migration):
    dependencies = [
        ("automations", "0002_secret_holder_and_unverified"),
        ("runs", "0002_origins_and_done_items"),
    ]

    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]
