"""The field table: each setting of a profile, with its default, range, help and section.

To add a setting, declare it here and make its migration. The forms, Restore, version diffs, the
API, snapshots and the native export follow. `fields.py` says what a declaration can hold.
"""

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings.common import autonomy
from agentsettings.common.text import SLUG_LENGTH, validate_slug
from agentsettings.common.validation import SchemaField
from capabilities.agents import Agent, agent_choices
from profiles import choices, schemas, validators
from profiles.models.fields import Section, between, from_one_to
from profiles.validators import LONG_TEXT_BYTES

MAX_TURNS = 10_000


def _open_ended(schema: schemas.Schema, default: type, help_text: str) -> SchemaField:
    return SchemaField(
        schema=schema, max_bytes=LONG_TEXT_BYTES, default=default, blank=True, help_text=help_text
    )


class Delegation(models.Model):
    can_delegate = Section.DELEGATION.runbook(
        models.BooleanField(
            default=False,
            help_text="Its runs may hand work to other profiles, with agent.delegate.",
        )
    )
    max_concurrent_children = Section.DELEGATION.runbook(
        models.IntegerField(
            "Most concurrent children",
            default=4,
            validators=between(1, 16),
            help_text="How many subagents of one run may work at once.",
        )
    )
    max_children_per_run = Section.DELEGATION.runbook(
        models.IntegerField(
            "Most children per run",
            default=8,
            validators=between(1, 100),
            help_text="How many subagents one run may start.",
        )
    )
    result_budget = Section.DELEGATION.runbook(
        models.IntegerField(
            "Result budget (tokens)",
            default=8_000,
            validators=between(200, 100_000),
            help_text="The most that a batch's results may take up in its parent's context.",
        ),
        harmless=True,
    )
    allow_as_subagent = Section.DELEGATION.runbook(
        models.BooleanField(
            "Allow as a subagent", default=False, help_text="Other profiles may delegate to it."
        )
    )
    can_hand_off = Section.DELEGATION.runbook(
        models.BooleanField(
            default=False,
            help_text="Its runs may pass their thread to another profile, with agent.handoff.",
        )
    )
    max_handoff_depth = Section.DELEGATION.runbook(
        models.IntegerField(
            "Most hand-offs in a row",
            default=8,
            validators=between(1, 32),
            help_text="The lowest limit among the profiles in a chain holds for the rest of it.",
        )
    )
    allow_as_handoff_target = Section.DELEGATION.runbook(
        models.BooleanField(
            "Allow as a hand-off target",
            default=False,
            help_text="Other profiles may hand off to it. It carries on with its own access.",
        )
    )
    subagent_only = Section.DELEGATION.runbook(
        models.BooleanField(default=False, help_text="It cannot be launched directly.")
    )
    allowed_callers = Section.DELEGATION.runbook(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="The slugs of the profiles that may delegate or hand off to it. * is any.",
        ),
        null_means="Any profile",
    )
    file_roots = Section.RUN_FILES.runbook(
        SchemaField(
            schema=schemas.FILE_ROOTS,
            default=schemas.default_file_roots,
            help_text="Whether each folder of its run files is hidden, visible or writable.",
        )
    )
    output_artifact = Section.RUN_FILES.runbook(
        models.CharField(
            max_length=200,
            default="output/main.md",
            help_text="The run file that becomes the run's answer once it is committed.",
        ),
        harmless=True,
    )
    presentation = Section.RUN_FILES.runbook(
        models.CharField(
            max_length=16,
            choices=choices.Presentation,
            default=choices.Presentation.BACKGROUND.value,
            help_text="A foreground run succeeds only if it commits its output artifact.",
        ),
        harmless=True,
    )
    initial_context = Section.RUN_FILES.runbook(
        models.IntegerField(
            default=-1,
            validators=between(-1, 10_000),
            help_text="How many of its thread's last messages a follow-up starts with. -1 is all.",
        ),
        harmless=True,
    )

    class Meta:
        abstract = True


class Engine(models.Model):
    default_agent = Section.ENGINE.runbook(
        models.CharField(
            max_length=16,
            choices=agent_choices,
            default=Agent.CLAUDE.value,
            help_text="Used when a launch names no agent.",
        ),
        harmless=True,
    )
    model_policy = Section.ENGINE.runbook(
        models.CharField(
            max_length=8,
            choices=choices.ModelPolicy,
            default=choices.ModelPolicy.AUTO.value,
            help_text="Auto may choose when the task sets no model. Manual leaves it to the task.",
        ),
        harmless=True,
    )
    fixed_model = Section.ENGINE.runbook(
        models.CharField(
            max_length=200,
            null=True,
            blank=True,
            help_text="Under the Fixed policy, every run uses this model.",
        ),
        overlay=True,
        harmless=True,
        null_means="None",
    )
    candidate_models = Section.MODEL_SELECTION.runbook(
        SchemaField(
            schema=schemas.CANDIDATES,
            default=list,
            blank=True,
            help_text="What Auto chooses among. None ticked means the agent's first three.",
        ),
        harmless=True,
        empty_means="The agent's first three",
    )
    success_value_usd = Section.MODEL_SELECTION.runbook(
        models.FloatField(
            "Value of a success (USD)",
            default=5.0,
            validators=[MinValueValidator(0), MaxValueValidator(10**6)],
            help_text="Auto weighs a model's chance of success, at this worth, against its cost.",
        ),
        harmless=True,
    )
    execution_mode = Section.ENGINE.runbook(
        models.CharField(
            max_length=8,
            choices=choices.ExecutionMode,
            default=choices.ExecutionMode.NORMAL.value,
            help_text="Workflow mode lets Claude Code orchestrate several agents within one run. "
            "It has nothing to do with the Workflows page.",
        ),
        harmless=True,
    )
    reasoning_effort = Section.ENGINE.runbook(
        models.CharField(
            "Default reasoning effort",
            max_length=8,
            choices=choices.Effort,
            null=True,
            blank=True,
            help_text="A task's own effort overrides it. Inherit leaves the runner default.",
        ),
        overlay=True,
        harmless=True,
    )
    max_turns = Section.ENGINE.runbook(
        models.IntegerField(
            **from_one_to(MAX_TURNS),
            help_text="Empty uses the runner default of 500. A task's own limit overrides it.",
        ),
        harmless=True,
        null_means="Default",
    )
    unmapped_model = Section.NOT_SHOWN.runbook(
        models.CharField(
            max_length=256,
            blank=True,
            help_text="A model that an import could not map. Until it is cleared, nothing runs.",
        ),
        harmless=True,
    )

    class Meta:
        abstract = True


class Gates(models.Model):
    require_review = Section.AUTONOMY.runbook(
        models.BooleanField(
            default=False, help_text="Runs must be reviewed before they count as done."
        )
    )
    interactive_approvals = Section.AUTONOMY.runbook(
        models.BooleanField(
            "Interactive tool approvals",
            default=False,
            help_text="Pauses for a person where the autonomy level asks. When off, such a call "
            "is refused, and goes ahead if it is repeated after approval in the inbox.",
        ),
        harmless=True,
    )
    pre_flight_checks = Section.CHECKS.runbook(
        _open_ended(schemas.CHECKS, list, "What a run must pass before it starts.")
    )
    post_flight_checks = Section.CHECKS.runbook(
        _open_ended(schemas.CHECKS, list, "What a run must pass once its agent has finished.")
    )
    retry_policy = Section.CHECKS.runbook(
        _open_ended(
            schemas.RETRY_POLICY, dict, "What a headless run does after a provider's error."
        ),
        harmless=True,
    )
    timeout_minutes = Section.LIMITS.runbook(
        models.IntegerField(
            "Timeout (minutes)",
            **from_one_to(7 * 24 * 60),
            help_text="The launcher stops a run that goes on longer. Empty is no limit.",
        ),
        null_means="No limit",
    )
    max_tool_calls = Section.LIMITS.runbook(
        models.IntegerField(
            **from_one_to(1_000_000),
            help_text="Calls through the gateway in one run. Empty is no limit.",
        ),
        null_means="No limit",
    )
    monthly_token_cap = Section.LIMITS.runbook(
        models.BigIntegerField(
            **from_one_to(10**12),
            help_text="Input and output tokens, priced or not. Empty is no limit.",
        ),
        null_means="No limit",
    )
    monthly_cost_cap_usd = Section.LIMITS.runbook(
        models.FloatField(
            "Monthly cost cap (USD)",
            null=True,
            blank=True,
            validators=[MinValueValidator(0.01), MaxValueValidator(10**7)],
            help_text="Estimated cost counts, as on a subscription. Empty is no limit.",
        ),
        null_means="No limit",
    )
    ops_per_task = Section.ROUTING.runbook(
        models.IntegerField(**from_one_to(500), help_text="Ops calls in one run. Empty is 10."),
        null_means="Default",
    )
    ops_per_hour = Section.ROUTING.runbook(
        models.IntegerField(
            **from_one_to(1000), help_text="Ops calls by all its runs in an hour. Empty is 30."
        ),
        null_means="Default",
    )
    autonomy_level = Section.AUTONOMY.runbook(
        models.CharField(
            "Autonomy",
            max_length=16,
            choices=autonomy.LEVEL_CHOICES,
            null=True,
            blank=True,
            help_text="The profile's level wins over the project's and the workspace's.",
        )
    )
    autonomy_overrides = Section.ROUTING.runbook(
        SchemaField(
            schema=autonomy.OVERRIDES_SCHEMA,
            null=True,
            blank=True,
            help_text="Allow, ask or deny for one kind of call, whatever the level.",
        ),
        null_means="None",
    )
    required_worker_groups = Section.ROUTING.routing(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="Only a runner in all these groups takes its runs.",
        )
    )
    runnable_by = Section.PEOPLE.routing(
        models.CharField(
            max_length=8,
            choices=choices.RunnableBy,
            default=choices.RunnableBy.EVERYONE.value,
            help_text="Who may launch runs under this profile.",
        )
    )

    class Meta:
        abstract = True


class Identity(models.Model):
    name = Section.IDENTITY.identity(
        models.CharField(max_length=100, help_text="Shown wherever it is picked."), harmless=True
    )
    slug = Section.IDENTITY.identity(
        models.CharField(
            max_length=SLUG_LENGTH,
            blank=True,
            validators=[validate_slug],
            help_text="The handle for --profile. Left empty, it is derived from the name.",
        ),
        harmless=True,
    )
    color = Section.IDENTITY.identity(
        models.CharField(
            max_length=7,
            default="#4f46e5",
            validators=[validators.validate_color],
            help_text="The colour it is drawn in.",
        ),
        harmless=True,
    )
    avatar_kind = Section.APPEARANCE.identity(
        models.CharField(
            "Avatar style",
            max_length=8,
            choices=choices.AvatarKind,
            default=choices.AvatarKind.INITIAL.value,
            help_text="A colour swatch, an initial, an icon or an image.",
        ),
        harmless=True,
    )
    avatar_value = Section.APPEARANCE.identity(
        models.CharField(
            max_length=64,
            blank=True,
            help_text="One or two characters for Initial, or an icon's name for Icon.",
        ),
        harmless=True,
    )
    description = Section.IDENTITY.identity(
        models.CharField(max_length=4000, blank=True, help_text="Its purpose, in one line."),
        harmless=True,
    )
    tags = Section.IDENTITY.identity(
        SchemaField(
            schema=schemas.TAGS,
            default=list,
            blank=True,
            help_text="Free labels, separated by commas or spaces.",
        ),
        harmless=True,
    )
    enabled = Section.IDENTITY.identity(
        models.BooleanField(
            default=True,
            help_text="Turning this off blocks new runs, and refuses running ones' next call.",
        )
    )
    theme = Section.APPEARANCE.identity(
        models.CharField(
            max_length=16,
            choices=choices.Theme,
            null=True,
            blank=True,
            help_text="Styles the pages of its runs.",
        ),
        overlay=True,
        harmless=True,
        null_means="None",
    )

    class Meta:
        abstract = True


class Prompt(models.Model):
    persona = Section.PROMPT.runbook(
        models.TextField(
            "Persona prompt",
            blank=True,
            validators=[validators.validate_persona],
            help_text="The standing instruction that every run is given, up to 200 tokens.",
        ),
        harmless=True,
    )
    instructions = Section.PROMPT.runbook(
        models.TextField(
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Longer guidance, up to 64 KB. It follows the persona in the prompt.",
        ),
        overlay=True,
        harmless=True,
    )
    fragments = Section.TEMPLATE.runbook(
        SchemaField(
            schema=schemas.FRAGMENTS,
            default=dict,
            blank=True,
            help_text="Named texts for the template. Dated notes are named memory/DATE.",
        ),
        harmless=True,
    )
    instructions_are_template = Section.TEMPLATE.runbook(
        models.BooleanField(
            "Instructions are a template",
            default=False,
            help_text="{NAME} is a fragment, and {MEMORY_LATEST} the newest dated note.",
        ),
        harmless=True,
    )
    base_prompt = Section.BASE_PROMPT.runbook(
        models.CharField(
            max_length=8,
            choices=choices.BasePrompt,
            default=choices.BasePrompt.NATIVE.value,
            help_text="It precedes the persona. A custom one replaces the CLI's own. A preset may.",
        ),
        harmless=True,
    )
    base_prompt_preset = Section.BASE_PROMPT.runbook(
        models.CharField(
            max_length=SLUG_LENGTH, blank=True, help_text="The name of a prompt preset."
        ),
        harmless=True,
    )
    custom_base_prompt = Section.BASE_PROMPT.runbook(
        models.TextField(
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Used when the base prompt is Custom.",
        ),
        harmless=True,
    )
    instruction_scopes = Section.BASE_PROMPT.runbook(
        SchemaField(
            schema=schemas.INSTRUCTION_SCOPES,
            default=schemas.default_instruction_scopes,
            blank=True,
            help_text="Which AGENTS.md or CLAUDE.md files the CLI loads.",
        ),
        harmless=True,
    )
    actions = Section.FOLLOW_UPS.runbook(
        SchemaField(
            schema=schemas.ACTIONS,
            default=list,
            blank=True,
            help_text="Next steps to offer when a run ends.",
        ),
        harmless=True,
    )
    pr_template = Section.PROMPT.runbook(
        models.TextField(
            "PR template",
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Markdown for the pull requests that this profile's runs open.",
        ),
        harmless=True,
    )

    class Meta:
        abstract = True


class Reach(models.Model):
    capability_allowlist = Section.PROMPT.runbook(
        SchemaField(
            schema=schemas.GRANTS,
            default=list,
            blank=True,
            validators=[validators.validate_grants],
            help_text="Tool names or tiers, such as supacloud.read.*. Left empty, it falls "
            "through to the workspace default, then to the read-only floor.",
        ),
        overlay=True,
        empty_means="Inherit",
    )
    script_allowlist = Section.ROUTING.runbook(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="What script.run may start. Null is every script.",
        ),
        null_means="Every script",
    )
    native_tools = Section.PROMPT.runbook(
        SchemaField(
            schema=schemas.NATIVE_TOOLS,
            default=schemas.default_native_tools,
            blank=True,
            help_text="The CLI's own tools that runs may use. Rules judge each call.",
        ),
        overlay=True,
    )
    tool_search = Section.PROMPT.runbook(
        models.BooleanField(
            default=False,
            help_text="The model searches for tools as it needs them, instead of reading every "
            "definition first. What it may call stays the same.",
        ),
        harmless=True,
    )
    visible_skills = Section.SKILLS.runbook(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="The skills that runs may read, by name. * is all of them; empty is none.",
        ),
        null_means="Every skill",
    )
    denied_skills = Section.SKILLS.runbook(
        SchemaField(
            schema=schemas.NAMES,
            default=list,
            blank=True,
            help_text="Hidden from its runs, even when they are among the visible ones.",
        )
    )
    skill_chars_per_call = Section.SKILLS.runbook(
        models.IntegerField(
            "Max chars per call",
            **from_one_to(1_000_000),
            help_text="A longer skill is read in parts. Empty is 20,000.",
        ),
        null_means="Default",
    )
    skill_chars_per_run = Section.SKILLS.runbook(
        models.IntegerField(
            "Max chars per run",
            **from_one_to(10_000_000),
            help_text="All that one run may read of skills. Empty is 200,000.",
        ),
        null_means="Default",
    )
    memory_policy = Section.MEMORY.runbook(
        SchemaField(
            schema=schemas.MEMORY_POLICY,
            default=schemas.default_memory_policy,
            help_text="Which memories go in the prompt, and which the agent may look up.",
        )
    )
    allow_memory_create = Section.MEMORY.runbook(
        models.BooleanField(
            "Allow memory.create (MCP)",
            default=False,
            help_text="Lets the agent write memories directly, bypassing review.",
        )
    )

    class Meta:
        abstract = True
