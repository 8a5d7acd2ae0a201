import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("chat", "0001_initial"),
        ("runs", "0002_origins_and_done_items"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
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
    ]
