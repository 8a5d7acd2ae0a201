from django.db import models

from agentsettings.text import SLUG_LENGTH, validate_slug
from agentsettings.validation import SchemaField
from profiles import choices, schemas, validators
from profiles.fields import identity


class Identity(models.Model):
    name = identity(models.CharField(max_length=100, help_text="Shown wherever it is picked."))
    slug = identity(
        models.CharField(
            max_length=SLUG_LENGTH,
            blank=True,
            validators=[validate_slug],
            help_text="The handle for --profile. Left empty, it is derived from the name.",
        )
    )
    color = identity(
        models.CharField(
            max_length=7,
            default="#4f46e5",
            validators=[validators.validate_color],
            help_text="The colour it is drawn in.",
        )
    )
    avatar_kind = identity(
        models.CharField(
            "Avatar style",
            max_length=8,
            choices=choices.AvatarKind,
            default=choices.AvatarKind.INITIAL.value,
            help_text="A colour swatch, an initial, an icon or an image.",
        )
    )
    avatar_value = identity(
        models.CharField(
            max_length=64,
            blank=True,
            help_text="One or two characters for Initial, or an icon's name for Icon.",
        )
    )
    description = identity(
        models.CharField(max_length=4000, blank=True, help_text="Its purpose, in one line.")
    )
    tags = identity(
        SchemaField(
            schema=schemas.TAGS,
            default=list,
            blank=True,
            help_text="Free labels, separated by commas or spaces.",
        )
    )
    enabled = identity(
        models.BooleanField(
            default=True,
            help_text="Turning this off blocks new runs, and refuses running ones' next call.",
        )
    )
    theme = identity(
        models.CharField(
            max_length=16,
            choices=choices.Theme,
            null=True,
            blank=True,
            help_text="Styles the pages of its runs.",
        ),
        overlay=True,
    )

    class Meta:
        abstract = True
