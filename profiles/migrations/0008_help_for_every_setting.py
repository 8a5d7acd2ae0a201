import django.core.validators
from django.db import migrations, models

import profiles.schemas
import profiles.validators


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0007_profiles_with_a_cap"),
    ]

    operations = [
        migrations.AlterField(
            model_name="profile",
            name="actions",
            field=models.JSONField(
                blank=True, default=list, help_text="Next steps to offer when a run ends."
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="autonomy_overrides",
            field=models.JSONField(
                blank=True,
                help_text="Allow, ask or deny for one kind of call, whatever the level.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="base_prompt_preset",
            field=models.CharField(
                blank=True, help_text="The name of a prompt preset.", max_length=64
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="custom_base_prompt",
            field=models.TextField(
                blank=True,
                help_text="Used when the base prompt is Custom.",
                validators=[profiles.validators.validate_long_text],
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="file_roots",
            field=models.JSONField(
                default=profiles.schemas.default_file_roots,
                help_text="Whether each folder of its run files is hidden, visible or writable.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="fragments",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="Named texts for the template. Dated notes are named memory/DATE.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="max_children_per_run",
            field=models.IntegerField(
                default=8,
                help_text="How many subagents one run may start.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(100),
                ],
                verbose_name="Most children per run",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="max_concurrent_children",
            field=models.IntegerField(
                default=4,
                help_text="How many subagents of one run may work at once.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(16),
                ],
                verbose_name="Most concurrent children",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="memory_policy",
            field=models.JSONField(
                default=profiles.schemas.default_memory_policy,
                help_text="Which memories go in the prompt, and which the agent may look up.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="native_tools",
            field=models.JSONField(
                blank=True,
                default=profiles.schemas.default_native_tools,
                help_text="The CLI's own tools that runs may use. Rules judge each call.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="ops_per_hour",
            field=models.IntegerField(
                blank=True,
                help_text="Ops calls by all its runs in an hour. Empty is 30.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000),
                ],
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="ops_per_task",
            field=models.IntegerField(
                blank=True,
                help_text="Ops calls in one run. Empty is 10.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(500),
                ],
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="persona",
            field=models.TextField(
                blank=True,
                help_text="The standing instruction that every run is given, up to 200 tokens.",
                validators=[profiles.validators.validate_persona],
                verbose_name="Persona prompt",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="post_flight_checks",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="What a run must pass once its agent has finished.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="pre_flight_checks",
            field=models.JSONField(
                blank=True, default=list, help_text="What a run must pass before it starts."
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="required_worker_groups",
            field=models.JSONField(
                blank=True, help_text="Only a runner in all these groups takes its runs.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="retry_policy",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="What a headless run does after a provider's error.",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="script_allowlist",
            field=models.JSONField(
                blank=True, help_text="What script.run may start. Null is every script.", null=True
            ),
        ),
    ]
