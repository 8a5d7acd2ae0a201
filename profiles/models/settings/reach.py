from django.db import models

from agentsettings.validation import SchemaField
from profiles import schemas, validators
from profiles.fields import from_one_to, runbook


class Reach(models.Model):
    capability_allowlist = runbook(
        SchemaField(
            schema=schemas.GRANTS,
            default=list,
            blank=True,
            validators=[validators.validate_grants],
            help_text="Tool names or tiers, such as supacloud.read.*. Left empty, it falls "
            "through to the workspace default, then to the read-only floor.",
        ),
        overlay=True,
    )
    script_allowlist = runbook(SchemaField(schema=schemas.NAMES_OR_INHERIT, null=True, blank=True))
    native_tools = runbook(
        SchemaField(
            schema=schemas.NATIVE_TOOLS,
            default=schemas.default_native_tools,
            blank=True,
            help_text="The CLI's own tools. The launcher passes these on; the gateway cannot see "
            "their calls.",
        ),
        overlay=True,
    )
    visible_skills = runbook(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="The skills that runs may read, by name. * is all of them; empty is none.",
        )
    )
    denied_skills = runbook(
        SchemaField(
            schema=schemas.NAMES,
            default=list,
            blank=True,
            help_text="Hidden from its runs, even when they are among the visible ones.",
        )
    )
    skill_chars_per_call = runbook(
        models.IntegerField(
            "Max chars per call",
            **from_one_to(1_000_000),
            help_text="A longer skill is read in parts. Empty is 20,000.",
        )
    )
    skill_chars_per_run = runbook(
        models.IntegerField(
            "Max chars per run",
            **from_one_to(10_000_000),
            help_text="All that one run may read of skills. Empty is 200,000.",
        )
    )
    memory_policy = runbook(
        SchemaField(schema=schemas.MEMORY_POLICY, default=schemas.default_memory_policy)
    )
    allow_memory_create = runbook(
        models.BooleanField(
            "Allow memory.create (MCP)",
            default=False,
            help_text="Lets the agent write memories directly, bypassing review.",
        )
    )

    class Meta:
        abstract = True
