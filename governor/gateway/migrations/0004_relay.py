import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0003_mask_credentials"),
        ("runs", "0004_find_issuers"),
    ]

    operations = [
        migrations.CreateModel(
            name="Letter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.CharField(max_length=64)),
                ("sealed", models.TextField(help_text="Its JSON, encrypted.")),
                ("expires_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UpstreamSession",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_id", models.BigIntegerField()),
                (
                    "owner",
                    models.CharField(help_text="A run, a person or the workspace.", max_length=32),
                ),
                ("run_id", models.BigIntegerField(help_text="It ends with this run.", null=True)),
                (
                    "sealed",
                    models.TextField(
                        help_text="Its id and the settings it was opened with, encrypted."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("server_id", "owner"), name="one_session_per_owner"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="SessionUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("server_id", models.BigIntegerField()),
                ("run_id", models.BigIntegerField()),
                ("identity", models.CharField(max_length=64)),
                (
                    "lost_state",
                    models.BooleanField(default=False, help_text="And it has not been told yet."),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("server_id", "run_id"), name="one_use_per_run")
                ]
            },
        ),
    ]
