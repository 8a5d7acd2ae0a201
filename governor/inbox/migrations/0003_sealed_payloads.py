import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0002_notifications"),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="awaited_until",
            field=models.DateTimeField(help_text="Renewed while an agent waits.", null=True),
        ),
        migrations.AddField(
            model_name="decision",
            name="is_sealed",
            field=models.BooleanField(
                default=False, help_text="Its enclosure can lift some masks."
            ),
        ),
        migrations.CreateModel(
            name="Enclosure",
            fields=[
                (
                    "decision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="inbox.decision",
                    ),
                ),
                (
                    "arguments",
                    models.JSONField(help_text="If the payload has only their preview.", null=True),
                ),
                (
                    "sealed",
                    models.TextField(blank=True, help_text="What masks hide in them, encrypted."),
                ),
            ],
        ),
        # The foreign key becomes a plain id. The column keeps its name, values and index.
        migrations.AlterField(
            model_name="decision",
            name="run",
            field=models.BigIntegerField(db_column="run_id", db_index=True, null=True),
        ),
        migrations.RenameField(model_name="decision", old_name="run", new_name="run_id"),
        migrations.AlterField(
            model_name="decision",
            name="run_id",
            field=models.BigIntegerField(db_index=True, null=True),
        ),
        migrations.AlterModelTable(
            name="channel",
            table=None,
        ),
        migrations.AlterModelTable(
            name="delivery",
            table=None,
        ),
    ]
