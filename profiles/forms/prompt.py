"""The advanced editor's Prompt view."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.common.text import unix_newlines
from agentsettings.web.forms import ProseField
from profiles.choices import InstructionScope
from profiles.forms.base import ProfileForm, checkboxes, control, described, laid_out
from profiles.models.fields import Section
from profiles.prompt.templates import NOTE_PREFIX
from profiles.schemas import FRAGMENTS

PROMPT_SECTIONS = [Section.TEMPLATE, Section.BASE_PROMPT, Section.FOLLOW_UPS]

Row = dict[str, str]


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    placeholder: str = ""
    is_prose: bool = False


class Rows(forms.Widget):
    """A control for a list of small records, to which people add and remove rows."""

    template_name = "profiles/fields/rows.html"
    use_fieldset = True

    def __init__(self, noun: str, columns: Sequence[Column]) -> None:
        super().__init__()
        self.noun, self.columns = noun, columns

    def templates(self) -> dict[str, Row]:
        """What each Add button starts its row with."""
        return {self.noun: {}}

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {
            "name": name,
            "noun": self.noun,
            "rows": [self._cells(row) for row in value or []],
            "templates": {noun: self._cells(row) for noun, row in self.templates().items()},
        }

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        """Empty cells are left out, and so are rows with nothing else."""
        typed = (data.getlist(f"{name}_{column.key}") for column in self.columns)
        rows = (
            {
                column.key: unix_newlines(text) if column.is_prose else text.strip()
                for column, text in zip(self.columns, cells, strict=True)
                if text.strip()
            }
            for cells in zip_longest(*typed, fillvalue="")
        )
        return [row for row in rows if row]

    def _cells(self, row: Row) -> list[tuple[Column, str]]:
        return [(column, row.get(column.key, "")) for column in self.columns]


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
    widget = Rows(
        "action",
        [
            Column("label", "Label"),
            Column("profile", "Hand over to", "A profile's slug"),
            Column("prompt", "Prompt", is_prose=True),
            Column("if_file", "Only if a file matches", "Always"),
            Column("unless_file", "Unless a file matches", "Never"),
        ],
    )

    def validate(self, value: list[Row]) -> None:
        if not all("label" in row and "prompt" in row for row in value):
            raise ValidationError("Give every action a label and a prompt.")


class PromptForm(ProfileForm):
    sections = laid_out(*PROMPT_SECTIONS)
    sections[Section.TEMPLATE].insert(0, "instructions")  # The Form view has it too.

    instructions = ProseField(**described("instructions"), rows=10)
    fragments = FragmentsField(
        required=False,
        template_name="forms/wide_field.html",
        help_text="Of the dated notes, the one whose name sorts last is {MEMORY_LATEST}.",
    )
    base_prompt_preset = control(
        "base_prompt_preset",
        label="Preset",
        widget=forms.Select,
        help_text="Admins write them in the Prompt presets tab.",
    )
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
