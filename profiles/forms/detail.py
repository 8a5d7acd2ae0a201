"""The everyday form, below the list."""

from typing import Any

from django import forms

from agentsettings.common.text import unix_newlines
from agentsettings.web.forms import ProseField, WordsField
from capabilities.inventory import tools_of
from capabilities.models import MemoryKind, MemoryScope
from profiles.catalog import Catalog
from profiles.choices import Agent, ExecutionMode, ModelPolicy
from profiles.forms.base import ProfileForm, control, described
from profiles.models import Profile
from profiles.policy import grants
from profiles.schemas import MAX_AUTO_MEMORIES, MEMORY_POLICY
from profiles.tokens import count_tokens
from profiles.validators import LONG_TEXT_BYTES, PERSONA_TOKENS

MEMORY_CONTROLS = list(MEMORY_POLICY["properties"])


def checkboxes(choices: Any, **options: Any) -> forms.MultipleChoiceField:
    options["required"] = False
    return forms.MultipleChoiceField(
        choices=choices, widget=forms.CheckboxSelectMultiple, **options
    )


class DetailForm(ProfileForm):
    shown = [
        "name", "slug", "color", "description", "tags", "enabled", "default_agent", "model_policy",
        "fixed_model", "execution_mode", "persona", "capability_allowlist", "memory_policy",
    ]  # fmt: skip
    sections = {
        "Identity": ["name", "slug", "description", "tags", "color", "enabled"],
        "Engine": ["default_agent", "model_policy", "fixed_model", "execution_mode"],
        "Prompt and capabilities": ["persona", "capability_allowlist"],
        "Memory policy": MEMORY_CONTROLS,
    }

    persona_limit = PERSONA_TOKENS

    name = control("name")
    slug = control("slug")
    color = control("color", widget=forms.ColorInput)
    description = control("description", template_name="forms/wide_field.html")
    tags = WordsField(**described("tags"))
    enabled = control("enabled")

    default_agent = control("default_agent")
    model_policy = control("model_policy")
    # The service checks these two; the browser does not send them while they are disabled.
    fixed_model = control("fixed_model", widget=forms.Select)
    execution_mode = control("execution_mode", required=False)

    persona = ProseField(**described("persona"), template_name="profiles/fields/persona.html")
    capability_allowlist = WordsField(  # type: ignore[call-arg]
        **described("capability_allowlist"),
        widget=forms.Textarea({"rows": 2, "class": "code", "spellcheck": "false"}),
        template_name="profiles/fields/allowlist.html",
    )

    auto_scopes = checkboxes(
        MemoryScope, label="Auto context: scopes", help_text="Injected into the prompt at start."
    )
    auto_kinds = checkboxes(
        MemoryKind, label="Auto context: kinds", help_text="Facts, past events or how-tos."
    )
    read_scopes = checkboxes(
        MemoryScope, label="MCP read access: scopes", help_text="Readable with the memory tools."
    )
    read_kinds = checkboxes(
        MemoryKind, label="MCP read access: kinds", help_text="Facts, past events or how-tos."
    )
    allow_personal = forms.BooleanField(
        label="Allow personal memory",
        required=False,
        help_text="Without this, the Personal scope is ignored.",
    )
    auto_limit = forms.IntegerField(
        min_value=0, max_value=MAX_AUTO_MEMORIES, help_text="The most memories to inject."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.catalog = Catalog(self.profile.workspace)

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        """These follow other controls, which a merge with someone else's save may have changed."""
        agent, policy = self["default_agent"].value(), self["model_policy"].value()
        picker = self.fields["fixed_model"].widget
        picker.choices = self._model_choices(agent)
        picker.attrs["disabled"] = policy != ModelPolicy.FIXED
        self.fields["execution_mode"].widget.attrs["disabled"] = agent != Agent.CLAUDE
        return super().layout()

    def models_by_agent(self) -> dict[str, list[tuple[str, str]]]:
        return {agent: self._model_choices(agent) for agent in Agent.values}

    def grant_suggestions(self) -> list[str]:
        return grants.suggestions(tools_of(self.profile.workspace))

    def persona_tokens(self) -> int:
        return count_tokens(unix_newlines(self["persona"].value() or "")[:LONG_TEXT_BYTES])

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        plain = draft.values(name for name in self.shown if name in self.base_fields)
        return super().controls_for(draft) | plain | dict(draft.memory_policy)

    def values(self) -> dict[str, Any]:
        cleaned = self.cleaned_data
        return super().values() | {
            **{name: cleaned[name] for name in self.shown if name in cleaned},
            "execution_mode": cleaned["execution_mode"] or ExecutionMode.NORMAL.value,
            "memory_policy": {name: cleaned[name] for name in MEMORY_CONTROLS},
        }

    def _model_choices(self, agent: str) -> list[tuple[str, str]]:
        offered = [
            (entry.model_id, f"{entry} (retired)" if entry.retired else str(entry))
            for entry in self.catalog.entries(agent)
            if not entry.retired or entry.model_id == self.draft.fixed_model
        ]
        return [("", "Choose a model"), *offered]
