from typing import Any

from django import forms
from django.http import QueryDict

from agentsettings.web.forms import ProseField, WordsField
from profiles.catalog import Catalog
from profiles.choices import Effort, ModelPolicy, NativeTool, Theme
from profiles.overlays.layers import LIMITS
from profiles.overlays.models import Overlay
from profiles.overlays.rules import FIELDS

INHERIT = ("", "Inherit")


class OverlayForm(forms.Form):
    model = forms.ChoiceField(required=False, help_text="A task's own model overrides it.")
    reasoning_effort = forms.ChoiceField(choices=[INHERIT, *Effort.choices], required=False)
    theme = forms.ChoiceField(choices=[INHERIT, *Theme.choices], required=False)
    instructions = ProseField(
        label="Extra instructions", rows=3, required=False, help_text="Added to the prompt."
    )
    narrows_capability_allowlist = forms.BooleanField(label="Narrow the tools", required=False)
    capability_allowlist = WordsField(
        label="Tools",
        required=False,
        help_text="Tool names or tiers. Runs keep those that the profile grants too. "
        "Narrowed and empty is baseline only.",
    )
    narrows_native_tools = forms.BooleanField(label="Narrow the CLI's tools", required=False)
    native_tools = forms.MultipleChoiceField(
        label="The CLI's tools",
        choices=NativeTool.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, overlay: Overlay, data: QueryDict | None) -> None:
        switches = {f"narrows_{name}": name in overlay.values for name in LIMITS}
        super().__init__(data, initial=overlay.values | switches)
        profile = overlay.profile
        models: dict[str, str] = {}
        if profile.model_policy == ModelPolicy.FIXED:
            self.fields["model"].help_text = f"The profile is fixed to {profile.fixed_model}."
        else:
            current = Catalog(profile.workspace).current(profile.default_agent)
            models = {entry.model_id: entry.label for entry in current}
        if saved := overlay.values.get("model"):
            models.setdefault(saved, saved)
        self.fields["model"].choices = [INHERIT, *models.items()]  # type: ignore[attr-defined]

    def clean(self) -> None:
        for name in LIMITS:
            if self.cleaned_data.get(name) and not self.cleaned_data[f"narrows_{name}"]:
                self.add_error(name, f"Tick “{self[f'narrows_{name}'].label}”, or empty this.")

    def values(self) -> dict[str, Any]:
        given = self.cleaned_data
        return {
            name: given[name] if given.get(f"narrows_{name}", True) else None for name in FIELDS
        }
