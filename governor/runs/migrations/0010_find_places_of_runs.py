"""Gives earlier runs their project's name and their repository, as far as those are still known."""

from typing import Any

from django.db import migrations
from django.db.models import CharField, OuterRef, Subquery, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce

from governor.protocol.repositories import repository_key


def find_places(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("runs", "Run").objects.order_by()
    for project in apps.get_model("workspaces", "Project").objects.all():
        its_runs = runs.filter(project=project)
        its_runs.update(project_name=project.name)
        its_runs.exclude(source="session").update(repository=_key(project.repository))
    sessions = runs.filter(source="session").exclude(remote="")
    for pk, remote in sessions.values_list("pk", "remote").iterator():
        runs.filter(pk=pk).update(repository=_key(remote))

    events = apps.get_model("workspaces", "AuditEvent").objects
    launch = events.filter(run_id=OuterRef("pk"), action="run.launched")
    name = Subquery(launch.values(name=KT("detail__project"))[:1])
    runs.filter(project=None).update(
        project_name=Coalesce(name, Value(""), output_field=CharField())
    )


def _key(remote: str) -> str:
    return repository_key(remote)[:500]


class Migration(migrations.Migration):
    dependencies = [("runs", "0009_places_of_runs")]

    operations = [migrations.RunPython(find_places, migrations.RunPython.noop)]
