import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("batch", models.IntegerField(help_text="Counts from 1 within the parent.")),
                ("task_id", models.CharField(max_length=64)),
                ("profile_slug", models.CharField(max_length=64)),
                ("mutates", models.BooleanField()),
                ("result", models.TextField(help_text="What it gave to task.return.", null=True)),
            ],
            options={
                "ordering": ["run_id"],
            },
        ),
    ]
