from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def name_runs(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    firings = apps.get_model("schedules", "Firing").objects.using(alias)
    name = firings.filter(run=OuterRef("pk")).order_by().values("schedule__name")
    runs = apps.get_model("runs", "Run").objects.using(alias)
    runs.filter(pk__in=firings.values("run")).update(trigger=Subquery(name))


class Migration(migrations.Migration):
    dependencies = [("schedules", "0001_initial"), ("runs", "0002_origins_and_done_items")]

    operations = [migrations.RunPython(name_runs, migrations.RunPython.noop)]
