import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0001_initial"),
        ("workspaces", "0002_cache_table"),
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
    ]
