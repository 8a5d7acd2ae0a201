from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0006_applied_files"),
        ("workspaces", "0012_service_tokens"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="profile",
            index=models.Index(
                models.F("workspace"),
                models.F("slug"),
                condition=models.Q(
                    ("monthly_token_cap__isnull", False),
                    ("monthly_cost_cap_usd__isnull", False),
                    _connector="OR",
                ),
                name="profiles_with_a_cap",
            ),
        ),
    ]
