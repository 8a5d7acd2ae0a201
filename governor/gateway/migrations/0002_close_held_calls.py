from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0001_initial"),
        ("inbox", "0003_sealed_payloads"),
        ("runs", "0003_origins_and_issuers"),
    ]

    operations = [
        migrations.AddField(
            model_name="heldcall",
            name="is_closed",
            field=models.BooleanField(default=False, help_text="Over, and tidied up after."),
        ),
        migrations.AlterField(
            model_name="heldcall",
            name="result",
            field=models.TextField(help_text="As JSON, and empty once it is dropped.", null=True),
        ),
        migrations.AddIndex(
            model_name="heldcall",
            index=models.Index(
                condition=models.Q(("is_closed", False)), fields=["run"], name="open_holds"
            ),
        ),
    ]
