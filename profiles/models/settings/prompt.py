from django.db import models

from agentsettings.text import SLUG_LENGTH
from agentsettings.validation import SchemaField
from profiles import choices, schemas, validators
from profiles.fields import runbook


class Prompt(models.Model):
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
        ),
        overlay=True,
    )
    fragments = runbook(SchemaField(schema=schemas.FRAGMENTS, default=dict, blank=True))
    instructions_are_template = runbook(
        models.BooleanField(
            "Instructions are a template",
            default=False,
            help_text="{NAME} is a fragment, and {MEMORY_LATEST} the newest dated note.",
        )
    )
    base_prompt = runbook(
        models.CharField(
            max_length=8,
            choices=choices.BasePrompt,
            default=choices.BasePrompt.NATIVE.value,
            help_text="It precedes the persona. A preset or custom one replaces the CLI's own.",
        )
    )
    base_prompt_preset = runbook(models.CharField(max_length=SLUG_LENGTH, blank=True))
    custom_base_prompt = runbook(
        models.TextField(blank=True, validators=[validators.validate_long_text])
    )
    instruction_scopes = runbook(
        SchemaField(
            schema=schemas.INSTRUCTION_SCOPES,
            default=schemas.default_instruction_scopes,
            blank=True,
            help_text="Which AGENTS.md or CLAUDE.md files the CLI loads.",
        )
    )
    actions = runbook(SchemaField(schema=schemas.ACTIONS, default=list, blank=True))
    pr_template = runbook(
        models.TextField(
            "PR template",
            blank=True,
            validators=[validators.validate_long_text],
            help_text="Markdown for the pull requests that this profile's runs open.",
        )
    )

    class Meta:
        abstract = True
