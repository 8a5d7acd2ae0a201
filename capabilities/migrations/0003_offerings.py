import secrets
from functools import partial

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capabilities", "0002_presets_fit_the_machine"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="servertool",
            options={"base_manager_name": "objects", "ordering": ["name"]},
        ),
        migrations.RemoveConstraint(
            model_name="servertool",
            name="unique_tool_name",
        ),
        migrations.AddField(
            model_name="capability",
            name="problems",
            field=models.JSONField(
                blank=True, default=list, help_text="What was mended or left out of what it offers."
            ),
        ),
        migrations.AddField(
            model_name="capability",
            name="sharing",
            field=models.CharField(
                choices=[
                    ("run", "Each run has its own"),
                    ("person", "Each person's runs share one"),
                    ("workspace", "All runs in the workspace share one"),
                ],
                default="run",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="servertool",
            name="kind",
            field=models.CharField(
                choices=[
                    ("tool", "Tool"),
                    ("prompt", "Prompt"),
                    ("resources", "Resources"),
                    ("instructions", "Instructions"),
                ],
                default="tool",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="servertool",
            name="stamp",
            field=models.BigIntegerField(
                default=partial(secrets.randbelow, 2**43),
                editable=False,
                help_text="Every write replaces it, to outdate caches.",
            ),
        ),
        migrations.AddIndex(
            model_name="servertool",
            index=models.Index(fields=["server", "stamp"], name="stamps_of_a_server"),
        ),
        migrations.AddConstraint(
            model_name="servertool",
            constraint=models.UniqueConstraint(
                fields=("server", "kind", "name"), name="unique_offered_name"
            ),
        ),
    ]
