import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("profiles", "0001_initial"),
        ("runs", "0001_initial"),
        ("workspaces", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=32)),
                (
                    "title",
                    models.CharField(help_text="The whole audience reads this.", max_length=300),
                ),
                (
                    "payload",
                    models.JSONField(
                        default=dict, help_text="What its kind needs to show and apply it."
                    ),
                ),
                (
                    "subject",
                    models.CharField(
                        blank=True,
                        db_index=True,
                        help_text="How its kind finds it again.",
                        max_length=300,
                    ),
                ),
                (
                    "audience",
                    models.CharField(
                        choices=[
                            ("members", "Members"),
                            ("owners", "Owners"),
                            ("person", "Person"),
                        ],
                        default="members",
                        max_length=8,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=254)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "note",
                    models.TextField(blank=True, help_text="Why, or the answer to a question."),
                ),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="decisions",
                        to="profiles.profile",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="decisions",
                        to="runs.run",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decisions",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [
                    models.Index(fields=["workspace", "-id"], name="decisions_by_workspace"),
                    models.Index(
                        condition=models.Q(("status", "pending")),
                        fields=["workspace", "-id"],
                        name="pending_decisions",
                    ),
                    models.Index(fields=["workspace", "status", "-id"], name="decisions_by_status"),
                    models.Index(
                        models.F("workspace"),
                        models.OrderBy(
                            django.db.models.functions.comparison.Coalesce(
                                "decided_at", "expires_at"
                            ),
                            descending=True,
                        ),
                        models.OrderBy(models.F("id"), descending=True),
                        name="ended_decisions",
                    ),
                    models.Index(fields=["workspace", "kind", "-id"], name="decisions_by_kind"),
                    models.Index(
                        fields=["workspace", "kind", "status", "-id"], name="decisions_by_both"
                    ),
                    models.Index(
                        models.F("workspace"),
                        models.F("kind"),
                        models.OrderBy(
                            django.db.models.functions.comparison.Coalesce(
                                "decided_at", "expires_at"
                            ),
                            descending=True,
                        ),
                        models.OrderBy(models.F("id"), descending=True),
                        name="ended_decisions_by_kind",
                    ),
                ],
            },
        ),
    ]
