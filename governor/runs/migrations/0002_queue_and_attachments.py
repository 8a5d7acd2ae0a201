"""The tables of apps that release 0.1.0 had, exactly as it made them."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [
        ("delegation", "0001_initial"),
        ("files", "0001_initial"),
        ("judging", "0001_initial"),
        ("visual", "0001_initial"),
        ("queue", "0001_initial"),
    ]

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
            options={"db_table": "delegation_assignment", "ordering": ["run_id"]},
        ),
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
            options={"db_table": "files_closure"},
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
                "db_table": "files_runfile",
                "ordering": ["root", "name"],
                "constraints": [
                    models.UniqueConstraint(fields=("run", "root", "name"), name="unique_run_file")
                ],
            },
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        help_text="Chooses the handler that gets the score.", max_length=32
                    ),
                ),
                (
                    "score",
                    models.FloatField(
                        help_text="From 0 to 1, once the judge has given it.", null=True
                    ),
                ),
                (
                    "reason",
                    models.TextField(blank=True, help_text="Why this score, or why there is none."),
                ),
                (
                    "judge",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgement",
                        to="runs.run",
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgements",
                        to="runs.run",
                    ),
                ),
            ],
            options={"db_table": "judging_judgement"},
        ),
        migrations.CreateModel(
            name="Exhibit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("jpeg", models.BinaryField(null=True)),
                (
                    "judgement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="runs.judgement",
                    ),
                ),
            ],
            options={"db_table": "judging_exhibit", "ordering": ["id"]},
        ),
        migrations.CreateModel(
            name="Screenshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "moment",
                    models.CharField(
                        choices=[("before", "Before"), ("after", "After")], max_length=8
                    ),
                ),
                ("route", models.CharField(max_length=500)),
                ("viewport", models.CharField(max_length=9)),
                ("jpeg", models.BinaryField(null=True)),
                (
                    "problem",
                    models.CharField(
                        blank=True, help_text="Why there is no picture.", max_length=500
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="screenshots",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "db_table": "visual_screenshot",
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("run", "moment", "route", "viewport"), name="unique_screenshot"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.UUIDField()),
                ("name", models.CharField(max_length=100)),
                ("groups", models.JSONField()),
                ("agents", models.JSONField()),
                ("isolates", models.BooleanField()),
                ("last_seen_at", models.DateTimeField()),
            ],
            options={"db_table": "queue_runner"},
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "digest",
                    models.CharField(
                        help_text="Null once lost.", max_length=64, null=True, unique=True
                    ),
                ),
                (
                    "first_line",
                    models.IntegerField(help_text="Its output goes after that of earlier claims."),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claims",
                        to="runs.run",
                    ),
                ),
                (
                    "runner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claims",
                        to="runs.runner",
                    ),
                ),
            ],
            options={"db_table": "queue_claim"},
        ),
        migrations.CreateModel(
            name="RunnerToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("groups", models.JSONField(blank=True, default=list)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runner_tokens",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={"db_table": "queue_runnertoken", "ordering": ["-id"]},
        ),
        migrations.AddField(
            model_name="runner",
            name="token",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runners",
                to="runs.runnertoken",
            ),
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(fields=("token", "key"), name="unique_runner"),
        ),
    ]
