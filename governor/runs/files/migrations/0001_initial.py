import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Closure",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                (
                    "claims",
                    models.IntegerField(
                        help_text="How many it had had. The next one reopens its files."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "root",
                    models.CharField(
                        choices=[
                            ("output", "Output"),
                            ("scratch", "Scratch"),
                            ("plan", "Plan"),
                            ("summaries", "Summaries"),
                            ("persist", "Persist"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("content", models.TextField(blank=True)),
                ("size", models.IntegerField(help_text="In bytes of UTF-8.")),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "ordering": ["root", "name"],
                "constraints": [
                    models.UniqueConstraint(fields=("run", "root", "name"), name="unique_run_file")
                ],
            },
        ),
    ]
