"""The tables of apps that release 0.1.0 had, exactly as it made them."""

import uuid

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [
        ("schedules", "0001_initial"),
        ("automations", "0001_initial"),
        ("chat", "0001_initial"),
    ]

    dependencies = [
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]*\\Z",
                                "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
                            )
                        ],
                    ),
                ),
                (
                    "agent",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("claude", "Claude Code"),
                            ("codex", "Codex"),
                            ("gemini", "Gemini"),
                            ("qwen", "Qwen Code"),
                            ("openrouter", "OpenRouter"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("prompt", models.TextField()),
                ("paused", models.BooleanField(default=False)),
                ("cron", models.CharField(max_length=200)),
                ("timezone", models.CharField(default="UTC", max_length=64)),
                (
                    "next_firing_at",
                    models.DateTimeField(
                        blank=True, db_index=True, help_text="Null while it is paused.", null=True
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="profiles.profile",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="workspaces.project",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={"db_table": "schedules_schedule", "ordering": ["name"], "abstract": False},
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("started", "Started"),
                            ("skipped", "Skipped"),
                            ("refused", "Refused"),
                        ],
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("at", models.DateTimeField(auto_now=True)),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="firings",
                        to="triggers.schedule",
                    ),
                ),
            ],
            options={"db_table": "schedules_firing", "ordering": ["-at", "-id"], "abstract": False},
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"), name="unique_schedule_name"
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(fields=["schedule", "-at", "-id"], name="latest_firings"),
        ),
        migrations.CreateModel(
            name="Automation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[a-z0-9][a-z0-9_-]*\\Z",
                                "Use lower-case letters, digits, hyphens and underscores, starting with a letter or digit.",
                            )
                        ],
                    ),
                ),
                (
                    "agent",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("claude", "Claude Code"),
                            ("codex", "Codex"),
                            ("gemini", "Gemini"),
                            ("qwen", "Qwen Code"),
                            ("openrouter", "OpenRouter"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("prompt", models.TextField()),
                ("paused", models.BooleanField(default=False)),
                (
                    "hook",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="Names it in its URL.", unique=True
                    ),
                ),
                (
                    "ciphertext",
                    models.TextField(blank=True, help_text="The secret that signs its deliveries."),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="profiles.profile",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="workspaces.project",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={"db_table": "automations_automation", "ordering": ["name"], "abstract": False},
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("started", "Started"),
                            ("skipped", "Skipped"),
                            ("refused", "Refused"),
                        ],
                        max_length=8,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("at", models.DateTimeField(auto_now=True)),
                (
                    "sender_id",
                    models.CharField(help_text="The sender's id for it.", max_length=100),
                ),
                ("event", models.CharField(blank=True, max_length=50)),
                (
                    "digest",
                    models.CharField(help_text="Of its body, which is not kept.", max_length=64),
                ),
                (
                    "automation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="triggers.automation",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "db_table": "automations_delivery",
                "ordering": ["-at", "-id"],
                "abstract": False,
            },
        ),
        migrations.AddConstraint(
            model_name="automation",
            constraint=models.UniqueConstraint(
                fields=("workspace", "name"), name="unique_automation_name"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["automation", "-at", "-id"], name="latest_deliveries"),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                fields=("automation", "digest"), name="unique_delivery_body"
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.UniqueConstraint(
                fields=("automation", "sender_id"), name="unique_delivery_id"
            ),
        ),
        migrations.CreateModel(
            name="SeenRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("signature", models.CharField(max_length=67, unique=True)),
                ("seen_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={"db_table": "chat_seenrequest"},
        ),
        migrations.CreateModel(
            name="SlackApp",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ciphertext", models.TextField(help_text="The signing secret.")),
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={"db_table": "chat_slackapp"},
        ),
        migrations.CreateModel(
            name="SlackLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("team_id", models.CharField(max_length=32)),
                ("user_id", models.CharField(max_length=32)),
                ("label", models.CharField(max_length=250)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "app",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links",
                        to="triggers.slackapp",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "chat_slacklink",
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("app", "team_id", "user_id"), name="unique_slack_user"
                    )
                ],
            },
        ),
    ]
