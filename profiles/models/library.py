"""What a workspace's profiles choose from: models and prompt presets."""

from django.core.validators import MinValueValidator
from django.db import models

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.workspaces.models import Workspace
from capabilities.agents import Agent, agent_choices
from profiles.validators import validate_long_text, validate_model_id


def _price(label: str, if_empty: str = "the list price, if one is known") -> models.DecimalField:
    return models.DecimalField(
        label,
        max_digits=10,
        decimal_places=4,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text=f"US dollars per million tokens. Empty uses {if_empty}.",
    )


class CatalogEntry(models.Model):
    """A workspace's addition to the built-in model catalog, or its change to one model in it."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="catalog")
    agent = models.CharField(max_length=16, choices=agent_choices, default=Agent.CLAUDE.value)
    model_id = models.CharField(
        "Model id",
        max_length=200,
        validators=[validate_model_id],
        help_text="Exactly as the agent's CLI takes it.",
    )
    label = models.CharField(max_length=100, blank=True, help_text="Empty shows the id.")
    input_price = _price("Input price")
    cached_input_price = _price(
        "Cached input price", "the model's usual cache discount, if one is known"
    )
    output_price = _price("Output price")
    retired = models.BooleanField(
        default=False, help_text="It can no longer be picked, and profiles fixed to it are flagged."
    )

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "agent", "model_id"], name="unique_catalog_entry"
            )
        ]

    def __str__(self) -> str:
        return self.label or self.model_id


class PromptPreset(models.Model):
    """A base prompt that profiles share by name."""

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="presets")
    name = models.CharField(max_length=SLUG_LENGTH, help_text="Profiles choose it by this name.")
    text = models.TextField(validators=[validate_long_text])
    keeps_cli_prompt = models.BooleanField(
        "keep the CLI's own prompt",
        default=False,
        help_text="The text is added to the CLI's system prompt. If this is off, it replaces it.",
    )

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="unique_preset")]

    def __str__(self) -> str:
        return self.name
