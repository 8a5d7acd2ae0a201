from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings.validation import SchemaField
from profiles import choices, schemas
from profiles.fields import from_one_to, runbook

MAX_TURNS = 10_000


class Engine(models.Model):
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
        ),
        overlay=True,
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
        ),
        overlay=True,
    )
    max_turns = runbook(
        models.IntegerField(
            **from_one_to(MAX_TURNS),
            help_text="Empty uses the runner default of 500. A task's own limit overrides it.",
        )
    )
    unmapped_model = runbook(
        models.CharField(
            max_length=256,
            blank=True,
            help_text="A model that an import could not map. Until it is cleared, nothing runs.",
        )
    )

    class Meta:
        abstract = True
