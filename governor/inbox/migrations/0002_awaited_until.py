from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inbox", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="awaited_until",
            field=models.DateTimeField(help_text="Renewed while an agent waits.", null=True),
        ),
    ]
