"""Release 0.1.0 kept the schedules of golden sets in a table of their own."""

from typing import Any

from django.db import migrations
from django.db.models import F


def copy_schedules(apps: Any, schema_editor: Any) -> None:
    former = apps.get_model("learning", "AuditSchedule").objects.order_by("id")
    schedules = apps.get_model("triggers", "Schedule").objects
    kept = ["author_id", "cron", "timezone", "next_firing_at", "refusal"]
    for row in former.values(
        *kept, evaluates_id=F("profile"), workspace_id=F("profile__workspace")
    ):
        schedules.create(**row)


class Migration(migrations.Migration):
    dependencies = [("learning", "0002_golden_set"), ("triggers", "0003_find_holders_and_names")]
    run_before = [("learning", "0003_cancelled_evaluations")]  # It drops that table.

    operations = [migrations.RunPython(copy_schedules)]
