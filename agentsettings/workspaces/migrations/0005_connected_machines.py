import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0004_rules"),
        ("workspaces", "0004_pause_and_starter_rules"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="profile",
            field=models.ForeignKey(
                blank=True,
                help_text="For its runs that name no profile, if their person has no active one.",
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="projects",
                to="profiles.profile",
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="offline_hours",
            field=models.PositiveIntegerField(
                default=24,
                help_text="How long a connected machine goes on without the server.",
                validators=[django.core.validators.MaxValueValidator(720)],
            ),
        ),
    ]
