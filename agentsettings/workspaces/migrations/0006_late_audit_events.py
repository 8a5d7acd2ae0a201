from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0005_connected_machines"),
    ]

    operations = [
        migrations.AddField(
            model_name="auditevent",
            name="arrived_at",
            field=models.DateTimeField(help_text="Only if it was delivered late.", null=True),
        ),
        migrations.AddIndex(
            model_name="auditevent",
            index=models.Index(
                condition=models.Q(("arrived_at__isnull", False)),
                fields=["workspace", "created_at"],
                name="audit_late",
            ),
        ),
    ]
