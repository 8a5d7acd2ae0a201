from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def rename_content_type(apps: Any, schema_editor: Any) -> None:
    """Django does this during `migrate`, but not while a backup is being restored."""
    content_types = apps.get_model("contenttypes", "ContentType").objects
    ours = content_types.filter(app_label__in=["golden", "learning"], model="audit")
    ours.update(model="evaluation")


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("learning", "0002_golden_set"),
    ]

    operations = [
        migrations.RunPython(rename_content_type, migrations.RunPython.noop),
        # A migration of `triggers` runs before this one, and takes its rows.
        migrations.DeleteModel(name="AuditSchedule"),
        migrations.RenameModel(old_name="Audit", new_name="Evaluation"),
        migrations.AlterModelTable(name="evaluation", table=None),
        migrations.AlterModelTable(name="case", table=None),
        migrations.AlterModelTable(name="result", table=None),
        migrations.RenameField(model_name="result", old_name="audit", new_name="evaluation"),
        migrations.AddField(
            model_name="evaluation",
            name="cancelled_by",
            field=models.CharField(blank=True, max_length=254),
        ),
        migrations.AlterField(
            model_name="evaluation",
            name="baseline",
            field=models.ForeignKey(
                help_text="For a proposal: the evaluation of the current version to compare with.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="learning.evaluation",
            ),
        ),
        migrations.AlterField(
            model_name="evaluation",
            name="profile",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="evaluations",
                to="profiles.profile",
            ),
        ),
        migrations.AlterField(
            model_name="evaluation",
            name="proposal",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="evaluations",
                to="inbox.decision",
            ),
        ),
    ]
