"""What every profile form does: show some settings, and never touch the others.

The field table says which section a setting is in, and the setting's type picks its control. A form
declares a control itself only where that one will not do.
"""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any, ClassVar

from django import forms
from django.db import models
from django.http import QueryDict

from agentsettings.common.validation import SchemaField
from agentsettings.web.forms import ProseField, WordsField
from profiles.choices import FileRoot
from profiles.models import SETTINGS, Profile
from profiles.models.fields import Section
from profiles.schemas import MEMORY_POLICY
from profiles.services.editing import UNCHANGED, Attachments

# Settings that take more than the one control of their own name.
CONTROLS = {
    "avatar_value": ["avatar_value", "avatar_image"],
    "memory_policy": list(MEMORY_POLICY["properties"]),
    "file_roots": [f"{root}_root" for root in FileRoot.values],
    "runnable_by": ["runnable_by", "teams", "runners"],
}
# These lead their sections, in this order. The rest follow in the order of the field table.
LEADING = [
    "name", "slug", "description", "tags", "persona", "instructions", "capability_allowlist",
    "native_tools", "tool_search", "autonomy_level", "interactive_approvals", "file_roots",
    "initial_context", "presentation", "instructions_are_template", "script_allowlist",
]  # fmt: skip


class ProfileForm(forms.Form):
    """A control named after a setting shows and saves that setting.

    A subclass fills its other controls in `controls_for`, and reads them back in `values`.
    """

    sections: ClassVar[dict[str, list[str]]]
    """The names of the controls under each heading."""
    catch_all: ClassVar[str | None] = None
    """The control that shows errors about settings with no control of their own."""

    def __init__(
        self,
        profile: Profile,
        data: QueryDict | None = None,
        files: Any = None,
        *,
        edits: Mapping[str, Any] | None = None,
    ) -> None:
        """`edits` are values to show in place of the saved ones."""
        self.profile, self.draft = profile, deepcopy(profile)
        self.draft.assign(edits or {})
        names = [name for section in self.sections.values() for name in section]
        self.settings = [name for name in names if name in SETTINGS]
        super().__init__(data, files, initial=self.controls_for(self.draft))
        self.fields = {name: self.fields.get(name) or _usual_control(name) for name in names}

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return draft.values(self.settings)

    def values(self) -> dict[str, Any]:
        values = {name: self.cleaned_data[name] for name in self.settings}
        for name, value in values.items():
            if isinstance(self.fields[name], forms.MultipleChoiceField):
                values[name] = in_saved_order(value, getattr(self.draft, name))
        return values

    def attachments(self) -> Attachments:
        return UNCHANGED

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names]) for title, names in self.sections.items()]


def settings_in(section: Section) -> list[str]:
    return [
        name for name in dict.fromkeys([*LEADING, *SETTINGS]) if SETTINGS[name].section is section
    ]


def laid_out(*sections: Section, only: Collection[str] = SETTINGS) -> dict[str, list[str]]:
    """A form's `sections`, from the field table."""
    return {
        section.value: [
            each
            for name in settings_in(section)
            if name in only
            for each in CONTROLS.get(name, [name])
        ]
        for section in sections
    }


def control(name: str, **options: Any) -> Any:
    """The form field for a setting, with its label, help and range from the field table."""
    return SETTINGS[name].field.formfield(**options)


def described(name: str) -> dict[str, Any]:
    """The label and help of a setting whose control is not the model field's own."""
    field = control(name)
    return {"label": field.label, "help_text": field.help_text, "required": False}


def checkboxes(choices: Any, **options: Any) -> forms.MultipleChoiceField:
    options |= {"required": False, "widget": forms.CheckboxSelectMultiple}
    return forms.MultipleChoiceField(choices=choices, **options)


def in_saved_order(ticked: list[str], saved: list[str] | None) -> list[str]:
    """Checkboxes cannot show an order, so ticking the same ones as before changes nothing."""
    return saved if saved is not None and set(ticked) == set(saved) else ticked


def _usual_control(name: str) -> Any:
    field = SETTINGS[name].field
    if isinstance(field, models.TextField):
        return ProseField(**described(name))
    schema = field.schema if isinstance(field, SchemaField) else {}
    if schema.get("type") == "array" and schema.get("items", {}).get("type") == "string":
        return WordsField(**described(name))
    if field.choices and field.null:
        return control(name, choices=[("", SETTINGS[name].null_means), *field.flatchoices])
    return control(name)
