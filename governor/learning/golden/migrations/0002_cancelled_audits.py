from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("golden", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="audit",
            name="cancelled_by",
            field=models.CharField(blank=True, max_length=254),
        ),
    ]
