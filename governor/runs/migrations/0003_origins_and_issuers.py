import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_queue_and_attachments"),
        ("workspaces", "0003_verified_addresses"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="backlogitem",
            name="done",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="api_token",
            field=models.ForeignKey(
                help_text="What launched it, or its parent. Revoking that ends it.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="runs",
                to="workspaces.apitoken",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="trigger",
            field=models.CharField(
                blank=True, help_text="The name of its schedule or automation.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="runner",
            name="unisolated",
            field=models.BooleanField(
                default=False,
                help_text="Started with --unisolated, so it takes any run without a sandbox.",
            ),
        ),
        migrations.AddField(
            model_name="runnertoken",
            name="issued_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="source",
            field=models.CharField(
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
                    ("browser", "Runs page"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterModelTable(
            name="assignment",
            table=None,
        ),
        migrations.AlterModelTable(
            name="claim",
            table=None,
        ),
        migrations.AlterModelTable(
            name="closure",
            table=None,
        ),
        migrations.AlterModelTable(
            name="exhibit",
            table=None,
        ),
        migrations.AlterModelTable(
            name="judgement",
            table=None,
        ),
        migrations.AlterModelTable(
            name="runfile",
            table=None,
        ),
        migrations.AlterModelTable(
            name="runner",
            table=None,
        ),
        migrations.AlterModelTable(
            name="runnertoken",
            table=None,
        ),
        migrations.AlterModelTable(
            name="screenshot",
            table=None,
        ),
    ]
