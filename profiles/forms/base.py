"""What every profile form does: show some settings, and never touch the others."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from profiles.models import SETTINGS, Profile
from profiles.services.editing import UNCHANGED, Attachments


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
