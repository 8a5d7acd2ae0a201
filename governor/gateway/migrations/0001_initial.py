import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("inbox", "0001_initial"),
        ("runs", "0001_initial"),
        ("workspaces", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CallCount",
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
                ("calls", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ReadWindow",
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
                ("minute", models.BigIntegerField(help_text="Minutes since the epoch.")),
                ("calls", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SkillReading",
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
                ("characters", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Charge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("profile_id", models.BigIntegerField(null=True)),
                ("tier", models.CharField(max_length=16)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.run"),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace", "tier", "created_at"], name="recent_charges")
                ],
            },
        ),
        migrations.CreateModel(
            name="HeldCall",
            fields=[
                (
                    "decision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="inbox.decision",
                    ),
                ),
                ("tool", models.CharField(max_length=300)),
                ("fingerprint", models.CharField(max_length=64)),
                ("covers_rest_of_run", models.BooleanField(default=False)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("result", models.TextField(help_text="The tool's result, as JSON.", null=True)),
                ("delivered", models.BooleanField(default=False)),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="runs.run"),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("delivered", False)),
                        fields=("run", "fingerprint"),
                        name="one_hold_per_call",
                    )
                ],
            },
        ),
    ]
