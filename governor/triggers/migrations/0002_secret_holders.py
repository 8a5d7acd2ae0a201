import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import capabilities.agents
import governor.triggers.cron


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0003_origins_and_issuers"),
        ("triggers", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="automation",
            name="secret_holder",
            field=models.ForeignKey(
                blank=True,
                help_text="Who was shown the secret. Null if nobody knows the present one.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="automation",
            name="unverified_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="automation",
            name="unverified_reason",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="seenrequest",
            name="command",
            field=models.CharField(
                blank=True, help_text="A digest of who typed what.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="seenrequest",
            name="run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="slackapp",
            name="is_suspended",
            field=models.BooleanField(
                default=False, help_text="Someone who knows the secret may no longer use it."
            ),
        ),
        migrations.AddField(
            model_name="slackapp",
            name="set_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="cron",
            field=models.CharField(
                max_length=200, validators=[governor.triggers.cron.validate_cron]
            ),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="timezone",
            field=models.CharField(
                default="UTC", max_length=64, validators=[governor.triggers.cron.validate_zone]
            ),
        ),
        migrations.AlterModelTable(name="automation", table=None),
        migrations.AlterModelTable(name="delivery", table=None),
        migrations.AlterModelTable(name="firing", table=None),
        migrations.AlterModelTable(name="schedule", table=None),
        migrations.AlterModelTable(name="seenrequest", table=None),
        migrations.AlterModelTable(name="slackapp", table=None),
        migrations.AlterModelTable(name="slacklink", table=None),
        migrations.AddField(
            model_name="schedule",
            name="evaluates",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="profiles.profile",
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="refusal",
            field=models.TextField(blank=True, help_text="Why it last started no evaluation."),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="project",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="workspaces.project",
            ),
        ),
        migrations.AlterField(
            model_name="automation",
            name="agent",
            field=models.CharField(
                blank=True, choices=capabilities.agents.agent_choices, max_length=16, null=True
            ),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="agent",
            field=models.CharField(
                blank=True, choices=capabilities.agents.agent_choices, max_length=16, null=True
            ),
        ),
        migrations.RemoveConstraint(model_name="schedule", name="unique_schedule_name"),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(
                condition=~models.Q(name=""),
                fields=("workspace", "name"),
                name="unique_schedule_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.CheckConstraint(
                condition=models.Q(evaluates=None, project__isnull=False)
                | models.Q(evaluates__isnull=False, project=None, name=""),
                name="schedule_runs_or_evaluates",
            ),
        ),
    ]
