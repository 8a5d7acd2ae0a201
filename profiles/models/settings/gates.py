from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings import autonomy
from agentsettings.validation import SchemaField
from profiles import choices, schemas
from profiles.fields import from_one_to, routing, runbook
from profiles.validators import LONG_TEXT_BYTES


def _open_ended(schema: schemas.Schema, default: type) -> SchemaField:
    return SchemaField(schema=schema, max_bytes=LONG_TEXT_BYTES, default=default, blank=True)


class Gates(models.Model):
    require_review = runbook(
        models.BooleanField(
            default=False, help_text="Runs must be reviewed before they count as done."
        )
    )
    interactive_approvals = runbook(
        models.BooleanField(
            "Interactive tool approvals",
            default=False,
            help_text="Pauses for a person where the autonomy level asks. When off, such a call "
            "is refused, and goes ahead if it is repeated after approval in the inbox.",
        )
    )
    pre_flight_checks = runbook(_open_ended(schemas.CHECKS, list))
    post_flight_checks = runbook(_open_ended(schemas.CHECKS, list))
    retry_policy = runbook(_open_ended(schemas.RETRY_POLICY, dict))
    timeout_minutes = runbook(
        models.IntegerField(
            "Timeout (minutes)",
            **from_one_to(7 * 24 * 60),
            help_text="The launcher stops a run that goes on longer. Empty is no limit.",
        )
    )
    max_tool_calls = runbook(
        models.IntegerField(
            **from_one_to(1_000_000),
            help_text="Calls through the gateway in one run. Empty is no limit.",
        )
    )
    monthly_token_cap = runbook(
        models.BigIntegerField(
            **from_one_to(10**12),
            help_text="Input and output tokens, priced or not. Empty is no limit.",
        )
    )
    monthly_cost_cap_usd = runbook(
        models.FloatField(
            "Monthly cost cap (USD)",
            null=True,
            blank=True,
            validators=[MinValueValidator(0.01), MaxValueValidator(10**7)],
            help_text="Estimated cost counts, as on a subscription. Empty is no limit.",
        )
    )
    ops_per_task = runbook(models.IntegerField(**from_one_to(500)))
    ops_per_hour = runbook(models.IntegerField(**from_one_to(1000)))
    autonomy_level = runbook(
        models.CharField(
            "Autonomy",
            max_length=16,
            choices=autonomy.LEVEL_CHOICES,
            null=True,
            blank=True,
            help_text="The profile's level wins over the project's and the workspace's.",
        )
    )
    autonomy_overrides = runbook(
        SchemaField(schema=autonomy.OVERRIDES_SCHEMA, null=True, blank=True)
    )
    required_worker_groups = routing(
        SchemaField(schema=schemas.NAMES_OR_INHERIT, null=True, blank=True)
    )
    runnable_by = routing(
        models.CharField(
            max_length=8,
            choices=choices.RunnableBy,
            default=choices.RunnableBy.EVERYONE.value,
            help_text="Who may launch runs under this profile.",
        )
    )

    class Meta:
        abstract = True
