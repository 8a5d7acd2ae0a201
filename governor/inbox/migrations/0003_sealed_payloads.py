from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0002_notifications"),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="awaited_until",
            field=models.DateTimeField(help_text="Renewed while an agent waits.", null=True),
        ),
        migrations.AddField(
            model_name="decision",
            name="sealed",
            field=models.TextField(
                blank=True, help_text="What masks hide in the payload, encrypted."
            ),
        ),
        migrations.AlterModelTable(
            name="channel",
            table=None,
        ),
        migrations.AlterModelTable(
            name="delivery",
            table=None,
        ),
    ]
