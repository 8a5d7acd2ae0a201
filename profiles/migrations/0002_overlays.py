"""The tables of apps that release 0.1.0 had, exactly as it made them."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("overlays", "0001_initial")]

    dependencies = [
        ("profiles", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ActiveProfile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.TextField(
                        help_text="The profile's, to tell of it once it has been deleted."
                    ),
                ),
                ("notice", models.TextField(blank=True, help_text="Why it was reset.")),
                (
                    "warned",
                    models.BooleanField(
                        default=False, help_text="A launch has carried the notice."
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
                (
                    "profile",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="profiles.profile",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.workspace",
                    ),
                ),
            ],
            options={
                "db_table": "overlays_activeprofile",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("workspace", "person"), name="one_active_profile"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Diagnostic",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message", models.TextField()),
                ("seen_at", models.DateTimeField(auto_now=True)),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="diagnostics",
                        to="profiles.profile",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.project",
                    ),
                ),
            ],
            options={
                "db_table": "overlays_diagnostic",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("profile", "project"), name="one_diagnostic_per_project"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Overlay",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("values", models.JSONField(default=dict)),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="overlays",
                        to="profiles.profile",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="workspaces.project",
                    ),
                ),
            ],
            options={
                "db_table": "overlays_overlay",
                "ordering": ["project__name"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("profile", "project"), name="one_overlay_per_project"
                    ),
                    models.UniqueConstraint(
                        fields=("profile", "person"), name="one_overlay_per_person"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("project", None), ("person", None), _connector="XOR"),
                        name="overlay_has_one_owner",
                    ),
                ],
            },
        ),
    ]
