"""Rows that name an app or a module of release 0.1.0 follow it to where it is now."""

from typing import Any

from django.db import migrations

JOINED = {
    "profiles": ["overlays"],
    "inbox": ["notifications"],
    "runs": ["delegation", "files", "judging", "queue", "visual"],
    "learning": ["golden"],
    "triggers": ["automations", "chat", "schedules"],
}


def follow_the_code(apps: Any, schema_editor: Any) -> None:
    content_types = apps.get_model("contenttypes", "ContentType").objects
    for label, former_labels in JOINED.items():
        content_types.filter(app_label__in=former_labels).update(app_label=label)
    tasks = apps.get_model("django_tasks_database", "DBTaskResult").objects
    replies = tasks.filter(task_path="governor.runs.chat.slack.reply_late")
    replies.update(task_path="governor.triggers.api.slack.reply_late")


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("django_tasks_database", "0001_initial"),
    ]

    operations = [migrations.RunPython(follow_the_code, migrations.RunPython.noop)]
