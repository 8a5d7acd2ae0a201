import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("profiles", "0002_overlays"),
    ]

    operations = [
        migrations.AddField(
            model_name="catalogentry",
            name="cached_input_price",
            field=models.DecimalField(
                blank=True,
                decimal_places=4,
                help_text="US dollars per million tokens. Empty uses the model's usual cache discount, if one is known.",
                max_digits=10,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
                verbose_name="Cached input price",
            ),
        ),
        migrations.AlterField(
            model_name="profile",
            name="interactive_approvals",
            field=models.BooleanField(
                default=False,
                help_text="Pauses for a person where the autonomy level asks. When off, such a call is refused, and goes ahead if it is repeated after approval in the inbox.",
                verbose_name="Interactive tool approvals",
            ),
        ),
        migrations.AlterModelTable(
            name="activeprofile",
            table=None,
        ),
        migrations.AlterModelTable(
            name="diagnostic",
            table=None,
        ),
        migrations.AlterModelTable(
            name="overlay",
            table=None,
        ),
    ]
