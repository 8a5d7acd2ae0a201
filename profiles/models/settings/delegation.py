from django.db import models

from agentsettings.validation import SchemaField
from profiles import choices, schemas
from profiles.fields import between, runbook


class Delegation(models.Model):
    can_delegate = runbook(
        models.BooleanField(
            default=False,
            help_text="Its runs may hand work to other profiles, with agent.delegate.",
        )
    )
    max_concurrent_children = runbook(
        models.IntegerField("Most concurrent children", default=4, validators=between(1, 16))
    )
    max_children_per_run = runbook(
        models.IntegerField("Most children per run", default=8, validators=between(1, 100))
    )
    result_budget = runbook(
        models.IntegerField(
            "Result budget (tokens)",
            default=8_000,
            validators=between(200, 100_000),
            help_text="The most that a batch's results may take up in its parent's context.",
        )
    )
    allow_as_subagent = runbook(
        models.BooleanField(
            "Allow as a subagent", default=False, help_text="Other profiles may delegate to it."
        )
    )
    subagent_only = runbook(
        models.BooleanField(default=False, help_text="It cannot be launched directly.")
    )
    allowed_callers = runbook(
        SchemaField(
            schema=schemas.NAMES_OR_INHERIT,
            null=True,
            blank=True,
            help_text="The slugs of the profiles that may delegate to it, or * for any.",
        )
    )
    file_roots = runbook(SchemaField(schema=schemas.FILE_ROOTS, default=schemas.default_file_roots))
    output_artifact = runbook(
        models.CharField(
            max_length=200,
            default="output/main.md",
            help_text="The run file that becomes the run's answer once it is committed.",
        )
    )
    presentation = runbook(
        models.CharField(
            max_length=16,
            choices=choices.Presentation,
            default=choices.Presentation.BACKGROUND.value,
            help_text="A foreground run succeeds only if it commits its output artifact.",
        )
    )
    initial_context = runbook(
        models.IntegerField(
            default=-1,
            validators=between(-1, 10_000),
            help_text="How many of its thread's last messages a follow-up starts with. -1 is all.",
        )
    )

    class Meta:
        abstract = True
