import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import capabilities.agents


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0002_overlays"),
    ]

    operations = [
        migrations.AddField(
            model_name="catalogentry",
            name="cached_input_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=4,
                help_text="US dollars per million tokens. Empty uses the model's usual cache discount, if one is known.",
                max_digits=10,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
                verbose_name="Cached input price",
            ),
        ),
        migrations.AddField(
            model_name="profile",
            name="tool_search",
            field=models.BooleanField(
                default=False,
                help_text="The model searches for tools as it needs them, instead of reading every definition first. What it may call stays the same.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="interactive_approvals",
            field=models.BooleanField(
                default=False,
                help_text="Pauses for a person where the autonomy level asks. When off, such a call is refused, and goes ahead if it is repeated after approval in the inbox.",
                verbose_name="Interactive tool approvals",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="default_agent",
            field=models.CharField(
                choices=capabilities.agents.agent_choices,
                default="claude",
                help_text="Used when a launch names no agent.",
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="catalogentry",
            name="agent",
            field=models.CharField(
                choices=capabilities.agents.agent_choices, default="claude", max_length=16
            ),
        ),
        migrations.AlterField(
            model_name="profilepermission",
            name="content_object",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="chosen_people",
                to="profiles.profile",
            ),
        ),
        migrations.AlterModelTable(
            name="activeprofile",
            table=None,
        ),
        migrations.AlterModelTable(
            name="diagnostic",
            table=None,
        ),
        migrations.AlterModelTable(
            name="overlay",
            table=None,
        ),
    ]
