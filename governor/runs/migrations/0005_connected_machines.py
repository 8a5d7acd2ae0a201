import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0004_rules"),
        ("runs", "0004_find_issuers"),
        ("workspaces", "0004_pause_and_starter_rules"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="client",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AddField(
            model_name="run",
            name="commit",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="last_event_number",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="last_event_time",
            field=models.FloatField(help_text="By its machine's clock.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="notes",
            field=models.JSONField(
                default=list, help_text="What of its profile it does not honour."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="remote",
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AddField(
            model_name="run",
            name="session_key",
            field=models.CharField(
                blank=True, help_text="Its token's digest, kept after it ends.", max_length=64
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="source",
            field=models.CharField(
                choices=[
                    ("api", "API"),
                    ("local", "The command"),
                    ("client", "Connected client"),
                    ("session", "Session"),
                    ("tool", "Another run"),
                    ("delegation", "Delegation"),
                    ("terminal", "Web terminal"),
                    ("chat", "Chat"),
                    ("schedule", "Schedule"),
                    ("automation", "Automation"),
                    ("backlog", "Backlog"),
                    ("audit", "Golden set"),
                    ("browser", "Runs page"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="Machine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "key",
                    models.CharField(
                        help_text="Tells it from its person's other machines.", max_length=100
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("system", models.CharField(max_length=100)),
                ("version", models.CharField(max_length=100)),
                (
                    "clients",
                    models.JSONField(default=dict, help_text="The version of each, by name."),
                ),
                (
                    "last_seen_at",
                    models.DateTimeField(help_text="Null until its first check-in.", null=True),
                ),
                (
                    "api_token",
                    models.ForeignKey(
                        help_text="What connected it. It outlives that token, unless that is revoked.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="machines",
                        to="workspaces.apitoken",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="machines",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="machines",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="run",
            name="machine",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="runs.machine",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("machine__isnull", False)),
                fields=("machine", "session_key"),
                name="unique_session",
            ),
        ),
        migrations.AddConstraint(
            model_name="machine",
            constraint=models.UniqueConstraint(
                fields=("workspace", "user", "key"), name="unique_machine"
            ),
        ),
    ]
