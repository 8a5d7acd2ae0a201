from typing import Any

from django.db import migrations
from django.db.models import F, OuterRef, Subquery


def fill_in(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    apps.get_model("automations", "Automation").objects.using(alias).update(
        secret_holder=F("author")
    )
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
