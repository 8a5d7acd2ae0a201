"""The field table: each setting of a profile, with its default, range and help."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings import autonomy
from agentsettings.text import SLUG_LENGTH, validate_slug
from agentsettings.validation import SchemaField
from agentsettings.workspaces.models import Workspace
from profiles import choices, schemas, validators
from profiles.fields import identity, routing, runbook, settings_of

MAX_TURNS = 10_000


def _from_one_to(most: int) -> dict[str, Any]:
    limits = [MinValueValidator(1), MaxValueValidator(most)]
    return {"null": True, "blank": True, "validators": limits}


class Profile(models.Model):
    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="profiles")
    is_workspace_default = models.BooleanField(default=False)
    version = models.PositiveIntegerField(default=1, help_text="Counts runbook changes.")
    revision = models.PositiveIntegerField(default=1, help_text="Counts every change.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)
    search_text = models.TextField(blank=True, editable=False)

    # Identity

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

    # Engine

    default_agent = runbook(
        models.CharField(
            max_length=16,
            choices=choices.Agent,
            default=choices.Agent.CLAUDE.value,
            help_text="Used when a launch names no agent.",
        )
    )
    model_policy = runbook(
        models.CharField(
            max_length=8,
            choices=choices.ModelPolicy,
            default=choices.ModelPolicy.AUTO.value,
            help_text="Auto may choose when the task sets no model. Manual leaves it to the task.",
        )
    )
    fixed_model = runbook(
        models.CharField(
            max_length=200,
            null=True,
            blank=True,
            help_text="Under the Fixed policy, every run uses this model.",
        )
    )
    candidate_models = runbook(
        SchemaField(
            schema=schemas.CANDIDATES,
            default=list,
            blank=True,
            help_text="What Auto chooses among. None ticked means the agent's first three.",
        )
    )
    success_value_usd = runbook(
        models.FloatField(
            "Value of a success (USD)",
            default=5.0,
            validators=[MinValueValidator(0), MaxValueValidator(10**6)],
            help_text="Auto weighs a model's chance of success, at this worth, against its cost.",
        )
    )
    execution_mode = runbook(
        models.CharField(
            max_length=8,
            choices=choices.ExecutionMode,
            default=choices.ExecutionMode.NORMAL.value,
            help_text="Workflow is Claude Code's multi-agent orchestration.",
        )
    )
    reasoning_effort = runbook(
        models.CharField(
            "Default reasoning effort",
            max_length=8,
            choices=choices.Effort,
            null=True,
            blank=True,
            help_text="A task's own effort overrides it. Inherit leaves the runner default.",
        )
    )
    max_turns = runbook(
        models.IntegerField(
            **_from_one_to(MAX_TURNS),
            help_text="Empty uses the runner default of 500. A task's own limit overrides it.",
        )
    )

    # Prompt and capabilities

    persona = runbook(
        models.TextField(
            "Persona prompt",
            blank=True,
            validators=[validators.validate_persona],
            help_text="The standing instruction that every run is given.",
        )
    )
    instructions = runbook(
        models.TextField(
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Longer guidance, up to 64 KB. It follows the persona in the prompt.",
        )
    )
    capability_allowlist = runbook(
        SchemaField(
            schema=schemas.GRANTS,
            default=list,
            blank=True,
            validators=[validators.validate_grants],
            help_text="Tool names or tiers, such as supacloud.read.*. Left empty, it falls "
            "through to the workspace default, then to the read-only floor.",
        )
    )
    script_allowlist = runbook(SchemaField(schema=schemas.NAMES_OR_INHERIT, null=True, blank=True))
    native_tools = runbook(
        SchemaField(
            schema=schemas.NATIVE_TOOLS,
            default=schemas.default_native_tools,
            blank=True,
            help_text="The CLI's own tools. The launcher passes these on; the gateway cannot see "
            "their calls.",
        )
    )
    pr_template = runbook(
        models.TextField(
            "PR template",
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Markdown for the pull requests that this profile's runs open.",
        )
    )

    # Skills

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
            **_from_one_to(1_000_000),
            help_text="A longer skill is read in parts. Empty is 20,000.",
        )
    )
    skill_chars_per_run = runbook(
        models.IntegerField(
            "Max chars per run",
            **_from_one_to(10_000_000),
            help_text="All that one run may read of skills. Empty is 200,000.",
        )
    )

    # Memory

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

    # Quality gates

    require_review = runbook(
        models.BooleanField(
            default=False, help_text="Runs must be reviewed before they count as done."
        )
    )
    interactive_approvals = runbook(
        models.BooleanField(
            "Interactive tool approvals",
            default=False,
            help_text="Pauses for a person where the autonomy level asks. When off, those calls "
            "go ahead and are audited as unattended.",
        )
    )
    pre_flight_checks = runbook(SchemaField(schema=schemas.CHECKS, default=list, blank=True))
    post_flight_checks = runbook(SchemaField(schema=schemas.CHECKS, default=list, blank=True))
    retry_policy = runbook(SchemaField(schema=schemas.RETRY_POLICY, default=dict, blank=True))

    # Limits and routing

    timeout_minutes = runbook(
        models.IntegerField(
            "Timeout (minutes)",
            **_from_one_to(7 * 24 * 60),
            help_text="The launcher stops a run that goes on longer. Empty is no limit.",
        )
    )
    max_tool_calls = runbook(
        models.IntegerField(
            **_from_one_to(1_000_000),
            help_text="Calls through the gateway in one run. Empty is no limit.",
        )
    )
    monthly_token_cap = runbook(
        models.BigIntegerField(
            **_from_one_to(10**12),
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
    ops_per_task = runbook(models.IntegerField(**_from_one_to(500)))
    ops_per_hour = runbook(models.IntegerField(**_from_one_to(1000)))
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
        ordering = ["slug"]
        permissions = [("run_profile", "Can run the profile")]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "slug"], name="unique_profile_slug"),
            models.UniqueConstraint(
                fields=["workspace"],
                condition=models.Q(is_workspace_default=True),
                name="one_default_profile",
            ),
            models.CheckConstraint(
                condition=models.Q(enabled=True) | models.Q(is_workspace_default=False),
                name="default_profile_is_enabled",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def values(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: deepcopy(getattr(self, name)) for name in names}


SETTINGS = settings_of(Profile)
VERSIONED = [name for name, setting in SETTINGS.items() if setting.versioned]
SNAPSHOT = [name for name, setting in SETTINGS.items() if setting.in_snapshot]
