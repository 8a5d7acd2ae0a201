"""What every profile form does: show some settings, and never touch the others."""

import hashlib
import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from profiles.canonical import canonical
from profiles.models import SETTINGS, Profile
from profiles.services.editing import UNCHANGED, Attachments


class ProfileForm(forms.Form):
    """Subclasses map settings to their controls in `controls_for`, and back in `values`."""

    shown: ClassVar[list[str]]
    sections: ClassVar[dict[str, list[str]]]

    revision = forms.IntegerField(widget=forms.HiddenInput)
    # Fingerprints of the values the form opened with. After a conflict they tell this person's
    # edits from the other person's.
    baseline = forms.CharField(widget=forms.HiddenInput, required=False)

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
        baseline = " ".join(_fingerprint(name, getattr(profile, name)) for name in self.shown)
        initial = {"revision": profile.revision, "baseline": baseline}
        super().__init__(data, files, initial=initial | self.controls_for(self.draft))
        self.fields["revision"].required = profile.pk is not None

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

    def moved_from_baseline(self, values: Mapping[str, Any]) -> dict[str, Any]:
        opened = dict(zip(self.shown, self.cleaned_data["baseline"].split(), strict=False))
        return {
            name: value
            for name, value in values.items()
            if name in self.shown and _fingerprint(name, value) != opened.get(name)
        }


def control(name: str, **options: Any) -> Any:
    """The form field for a setting, with its label, help and range from the field table."""
    return SETTINGS[name].field.formfield(**options)


def described(name: str) -> dict[str, Any]:
    """The label and help of a setting whose control is not the model field's own."""
    field = control(name)
    return {"label": field.label, "help_text": field.help_text, "required": False}


def _fingerprint(name: str, value: Any) -> str:
    text = json.dumps(canonical(name, value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
