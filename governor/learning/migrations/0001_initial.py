import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("profiles", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "profile",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="watch",
                        serialize=False,
                        to="profiles.profile",
                    ),
                ),
                ("state", models.JSONField(default=dict)),
                ("frozen_at", models.DateTimeField(null=True)),
                ("frozen_model", models.CharField(blank=True, max_length=200)),
                (
                    "finding",
                    models.JSONField(default=dict, help_text="The evidence that froze it."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Arm",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=16)),
                ("model", models.CharField(blank=True, max_length=200)),
                (
                    "runs",
                    models.FloatField(
                        default=0, help_text="A weight: lifting a freeze scales it down."
                    ),
                ),
                ("successes", models.FloatField(default=0)),
                ("priced_runs", models.FloatField(default=0)),
                ("total_cost", models.FloatField(default=0)),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="arms",
                        to="profiles.profile",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("profile", "agent", "model"), name="unique_arm")
                ],
            },
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("agent", models.CharField(max_length=16)),
                (
                    "model",
                    models.CharField(
                        blank=True, help_text="Empty is the CLI's default.", max_length=200
                    ),
                ),
                ("success", models.BooleanField()),
                ("cost", models.FloatField(null=True)),
                ("watched", models.BooleanField(default=False, help_text="It fed the drift test.")),
                (
                    "signal",
                    models.CharField(
                        blank=True, help_text="The drift that it set off.", max_length=8
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="observations",
                        to="profiles.profile",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["profile", "-id"], name="observations_by_profile")
                ],
            },
        ),
    ]
