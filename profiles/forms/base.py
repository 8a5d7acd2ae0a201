"""What every profile form does: show some settings, and never touch the others."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from agentsettings.common.text import unix_newlines
from profiles.models import SETTINGS, Profile
from profiles.services.editing import UNCHANGED, Attachments

Row = dict[str, str]


class ProfileForm(forms.Form):
    """Subclasses map settings to their controls in `controls_for`, and back in `values`."""

    shown: ClassVar[list[str]]
    sections: ClassVar[dict[str, list[str]]]

    def __init__(
        self,
        profile: Profile,
        data: QueryDict | None = None,
        files: Any = None,
        *,
        edits: Mapping[str, Any] | None = None,
    ) -> None:
        """`edits` are values to show in place of the saved ones."""
        self.profile = profile
        self.draft = deepcopy(profile)
        for name, value in (edits or {}).items():
            setattr(self.draft, name, value)
        super().__init__(data, files, initial=self.controls_for(self.draft))

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return {}

    def values(self) -> dict[str, Any]:
        return {}

    def attachments(self) -> Attachments:
        return UNCHANGED

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (title, [self[name] for name in names if name in self.fields])
            for title, names in self.sections.items()
        ]


def control(name: str, **options: Any) -> Any:
    """The form field for a setting, with its label, help and range from the field table."""
    return SETTINGS[name].field.formfield(**options)


def described(name: str) -> dict[str, Any]:
    """The label and help of a setting whose control is not the model field's own."""
    field = control(name)
    return {"label": field.label, "help_text": field.help_text, "required": False}


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    placeholder: str = ""
    is_prose: bool = False


class Rows(forms.Widget):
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
