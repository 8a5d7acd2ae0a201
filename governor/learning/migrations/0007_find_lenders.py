"""Lets the totals that were kept before lending began be lent."""

from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def find_lenders(apps: Any, schema_editor: Any) -> None:
    profile = apps.get_model("profiles", "Profile").objects.filter(pk=OuterRef("profile_id"))
    arms = apps.get_model("learning", "Arm").objects
    arms.update(lends_to=Subquery(profile.order_by().values("workspace_id")))


class Migration(migrations.Migration):
    dependencies = [("learning", "0006_lenders")]

    operations = [migrations.RunPython(find_lenders, migrations.RunPython.noop)]
