import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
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
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("run", "moment", "route", "viewport"), name="unique_screenshot"
                    )
                ],
            },
        ),
    ]
