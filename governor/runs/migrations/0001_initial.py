import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("profiles", "0001_initial"),
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="BacklogItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                ("body", models.TextField(blank=True)),
                (
                    "readiness",
                    models.CharField(
                        choices=[("ready", "Ready"), ("needs_info", "Needs info")],
                        default="ready",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="backlog",
                        to="workspaces.project",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("api", "API"),
                            ("local", "The command"),
                            ("client", "Connected client"),
                            ("tool", "Another run"),
                            ("delegation", "Delegation"),
                            ("terminal", "Web terminal"),
                            ("chat", "Chat"),
                            ("schedule", "Schedule"),
                            ("automation", "Automation"),
                            ("backlog", "Backlog"),
                            ("audit", "Golden set"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[("work", "Work"), ("judge", "Judge"), ("audit", "Audit")],
                        default="work",
                        max_length=8,
                    ),
                ),
                (
                    "owners_only",
                    models.BooleanField(default=False, help_text="It would give a proposal away."),
                ),
                ("interactive", models.BooleanField(default=False)),
                (
                    "conversation",
                    models.CharField(blank=True, help_text="The CLI's id for it.", max_length=100),
                ),
                ("profile_version", models.PositiveIntegerField(null=True)),
                ("prompt", models.TextField(blank=True)),
                ("plan", models.JSONField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("needs_review", "Needs review"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("blocked", "Blocked"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("status_reason", models.CharField(blank=True, max_length=500)),
                (
                    "failure",
                    models.CharField(
                        blank=True, help_text="Its kind, if it is known.", max_length=16
                    ),
                ),
                (
                    "witness",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("admin", "Admin"),
                            ("runner", "Runner"),
                            ("reviewer", "Reviewer"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "checks_done",
                    models.IntegerField(
                        default=0, help_text="How far its post-flight checks have got."
                    ),
                ),
                ("token_digest", models.CharField(max_length=64, null=True, unique=True)),
                (
                    "expires_at",
                    models.DateTimeField(help_text="Chosen for a connected client.", null=True),
                ),
                ("last_seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "connected",
                    models.BooleanField(
                        default=False, help_text="Its token has reached the gateway."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "report",
                    models.JSONField(
                        default=dict, help_text="What the agent said through run.report."
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("diff", models.TextField(blank=True)),
                ("pull_request_body", models.TextField(blank=True)),
                ("pull_request_url", models.URLField(blank=True, max_length=500)),
                (
                    "matched_globs",
                    models.JSONField(default=list, help_text="Those of its actions, at its end."),
                ),
                ("turns", models.IntegerField(null=True)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("cost_usd", models.DecimalField(decimal_places=6, max_digits=18, null=True)),
                (
                    "cost_basis",
                    models.CharField(
                        choices=[
                            ("reported", "Reported"),
                            ("estimated", "Estimated"),
                            ("unpriced", "Unpriced"),
                        ],
                        default="unpriced",
                        max_length=16,
                    ),
                ),
                (
                    "backlog_item",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="runs.backlogitem",
                    ),
                ),
                (
                    "first_in_thread",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="follow_ups",
                        to="runs.run",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="children",
                        to="runs.run",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="profiles.profile",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="workspaces.project",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="OutputLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("kind", models.CharField(max_length=8)),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="output",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="MonthlyUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField(help_text="Its first day, in UTC.")),
                ("tokens", models.BigIntegerField(default=0)),
                (
                    "unpriced_tokens",
                    models.BigIntegerField(default=0, help_text="Those that the cost omits."),
                ),
                ("cost_usd", models.DecimalField(decimal_places=6, default=0, max_digits=18)),
                (
                    "profile",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="profiles.profile",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("profile", "month"), name="unique_usage")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "-id"], name="runs_by_workspace"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["workspace", "profile", "-id"], name="runs_listed_by_profile"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["workspace", "project", "-id"], name="runs_listed_by_project"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["workspace", "person", "-id", "owners_only"], name="runs_listed_by_person"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "status", "-id"], name="runs_listed_by_status"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                fields=["workspace", "person", "status", "-id"], name="runs_by_person_and_status"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "source", "-id"], name="runs_listed_by_source"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("source", "terminal")),
                fields=["workspace", "person", "source", "-id"],
                name="runs_typed_by_person",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status"], name="runs_by_status"),
        ),
        migrations.AddConstraint(
            model_name="outputline",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="unique_output_line"),
        ),
    ]
