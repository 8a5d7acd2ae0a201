from django.db import migrations, models

import governor.triggers.cron


class Migration(migrations.Migration):
    dependencies = [
        ("learning", "0002_golden_set"),
    ]

    operations = [
        migrations.AddField(
            model_name="audit",
            name="cancelled_by",
            field=models.CharField(blank=True, max_length=254),
        ),
        migrations.AlterField(
            model_name="auditschedule",
            name="cron",
            field=models.CharField(
                max_length=200, validators=[governor.triggers.cron.validate_cron]
            ),
        ),
        migrations.AlterField(
            model_name="auditschedule",
            name="timezone",
            field=models.CharField(
                default="UTC", max_length=64, validators=[governor.triggers.cron.validate_zone]
            ),
        ),
        migrations.AlterModelTable(
            name="audit",
            table=None,
        ),
        migrations.AlterModelTable(
            name="auditschedule",
            table=None,
        ),
        migrations.AlterModelTable(
            name="case",
            table=None,
        ),
        migrations.AlterModelTable(
            name="result",
            table=None,
        ),
    ]
