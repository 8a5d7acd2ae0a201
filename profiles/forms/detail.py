"""The everyday form, below the list of profiles."""

from typing import Any

from django import forms

from agentsettings.common.text import unix_newlines
from agentsettings.web.forms import ProseField, WordsField
from capabilities.agents import Agent
from capabilities.inventory import inventory_of
from capabilities.models import MemoryKind, MemoryScope
from profiles.catalog import Catalog
from profiles.choices import ExecutionMode, ModelPolicy
from profiles.forms.base import CONTROLS, ProfileForm, checkboxes, control, described, laid_out
from profiles.models import Profile
from profiles.models.fields import Section
from profiles.policy import grants
from profiles.schemas import MAX_AUTO_MEMORIES
from profiles.tokens import count_tokens
from profiles.validators import LONG_TEXT_BYTES, PERSONA_TOKENS

EVERYDAY = [
    "name", "slug", "color", "description", "tags", "enabled", "default_agent", "model_policy",
    "fixed_model", "execution_mode", "persona", "capability_allowlist", "memory_policy",
]  # fmt: skip


class DetailForm(ProfileForm):
    sections = laid_out(
        Section.IDENTITY, Section.ENGINE, Section.PROMPT, Section.MEMORY, only=EVERYDAY
    )
    persona_limit = PERSONA_TOKENS

    color = control("color", widget=forms.ColorInput)
    description = control("description", template_name="forms/wide_field.html")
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
        """Done this late because a merge with another's save may change the agent or policy."""
        agent, policy = self["default_agent"].value(), self["model_policy"].value()
        picker = self.fields["fixed_model"].widget
        picker.choices = self._model_choices(agent)
        picker.attrs["disabled"] = policy != ModelPolicy.FIXED
        self.fields["execution_mode"].widget.attrs["disabled"] = agent != Agent.CLAUDE
        return super().layout()

    def models_by_agent(self) -> dict[str, list[tuple[str, str]]]:
        return {agent.value: self._model_choices(agent) for agent in Agent}

    def grant_suggestions(self) -> list[str]:
        return grants.suggestions([*inventory_of(self.profile.workspace)])

    def persona_tokens(self) -> int:
        return count_tokens(unix_newlines(self["persona"].value() or "")[:LONG_TEXT_BYTES])

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return super().controls_for(draft) | dict(draft.memory_policy)

    def values(self) -> dict[str, Any]:
        cleaned = self.cleaned_data
        return super().values() | {
            "execution_mode": cleaned["execution_mode"] or ExecutionMode.NORMAL.value,
            "memory_policy": {name: cleaned[name] for name in CONTROLS["memory_policy"]},
        }

    def _model_choices(self, agent: str) -> list[tuple[str, str]]:
        offered = [
            (entry.model_id, f"{entry} (retired)" if entry.retired else str(entry))
            for entry in self.catalog.entries(agent)
            if not entry.retired or entry.model_id == self.draft.fixed_model
        ]
        return [("", "Choose a model"), *offered]
