"""The advanced editor's Prompt view."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.web.forms import ProseField
from profiles.choices import InstructionScope
from profiles.forms.base import Column, ProfileForm, Row, Rows, control, described
from profiles.forms.detail import checkboxes
from profiles.models import Profile
from profiles.prompt.templates import NOTE_PREFIX
from profiles.schemas import FRAGMENTS

BASE_CONTROLS = ["base_prompt", "base_prompt_preset", "custom_base_prompt", "instruction_scopes"]
TEMPLATE_CONTROLS = ["instructions_are_template", "fragments"]
ACTION_COLUMNS = [
    Column("label", "Label"),
    Column("profile", "Hand over to", "A profile's slug"),
    Column("prompt", "Prompt", is_prose=True),
    Column("if_file", "Only if a file matches", "Always"),
    Column("unless_file", "Unless a file matches", "Never"),
]


class FragmentRows(Rows):
    def templates(self) -> dict[str, Row]:
        return super().templates() | {
            "dated note": {"name": f"{NOTE_PREFIX}{timezone.localdate()}"}
        }


class FragmentsField(forms.Field):
    widget = FragmentRows(
        "fragment", [Column("name", "Name"), Column("text", "Text", is_prose=True)]
    )

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return [{"name": name, "text": value[name]} for name in sorted(value)]
        return value

    def clean(self, value: list[Row]) -> dict[str, str]:
        fragments = {}
        for row in value:
            if not (name := row.get("name")):
                raise ValidationError("Give every fragment a name.")
            if not re.search(FRAGMENTS["propertyNames"]["pattern"], name):
                raise ValidationError(f"“{name}” is not a name like STYLE or memory/2026-01-31.")
            if name in fragments:
                raise ValidationError(f"Two fragments are named “{name}”.")
            fragments[name] = row.get("text", "")
        return fragments


class ActionsField(forms.Field):
    widget = Rows("action", ACTION_COLUMNS)

    def validate(self, value: list[Row]) -> None:
        if not all("label" in row and "prompt" in row for row in value):
            raise ValidationError("Give every action a label and a prompt.")


class PromptControls(ProfileForm):
    shown = ["instructions", *TEMPLATE_CONTROLS, *BASE_CONTROLS, "actions"]
    sections = {
        "Template": TEMPLATE_CONTROLS,
        "Base prompt": BASE_CONTROLS,
        "Follow-ups": ["actions"],
    }

    instructions = ProseField(**described("instructions"), rows=10)
    instructions_are_template = control("instructions_are_template")
    fragments = FragmentsField(
        required=False,
        template_name="forms/wide_field.html",
        help_text="Of the dated notes, the one whose name sorts last is {MEMORY_LATEST}.",
    )
    base_prompt = control("base_prompt")
    base_prompt_preset = control(
        "base_prompt_preset",
        label="Preset",
        widget=forms.Select,
        help_text="Admins write them under Agents, in Prompt presets.",
    )
    custom_base_prompt = ProseField(**described("custom_base_prompt"))
    instruction_scopes = checkboxes(InstructionScope, **described("instruction_scopes"))
    actions = ActionsField(
        required=False,
        template_name="forms/wide_field.html",
        help_text="Offered when a run ends. Files are globs in the project, such as docs/**/*.md.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        presets = self.profile.workspace.presets.values_list("name", flat=True)
        choices = {"": "None", **{name: name for name in presets}}
        choices.setdefault(chosen := self.draft.base_prompt_preset, f"{chosen} (deleted)")
        self.fields["base_prompt_preset"].widget.choices = list(choices.items())

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return super().controls_for(draft) | draft.values(PromptControls.shown)

    def values(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in PromptControls.shown}
        if set(values["instruction_scopes"]) == set(self.draft.instruction_scopes):
            values["instruction_scopes"] = self.draft.instruction_scopes  # Ticks have no order.
        return super().values() | values


class PromptForm(PromptControls):
    sections = PromptControls.sections | {"Template": ["instructions", *TEMPLATE_CONTROLS]}
