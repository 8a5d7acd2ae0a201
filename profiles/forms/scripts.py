"""Controls for the script allowlist, where null is every script and a list is exact."""

from typing import Any

from django import forms

from capabilities.models import Script
from profiles.forms.base import ProfileForm
from profiles.models import Profile


def script_names(profile: Profile) -> list[str]:
    scripts = Script.objects.filter(workspace=profile.workspace).order_by("name")
    return list(scripts.values_list("name", flat=True))


class ScriptControls(ProfileForm):
    shown = ["script_allowlist"]
    sections = {"Scripts": ["script_scope", "chosen_scripts"]}

    script_scope = forms.ChoiceField(
        label="Script allowlist",
        choices=[("all", "Every script"), ("chosen", "Only chosen scripts")],
        required=False,
        help_text="What script.run may start. A run also needs each script's tier.",
    )
    chosen_scripts = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, no script runs.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        known = script_names(self.profile)
        # Offered too, or saving the form would drop them without a word.
        missing = [name for name in self.draft.script_allowlist or () if name not in known]
        self.fields["chosen_scripts"].choices = [  # type: ignore[attr-defined]
            *((name, name) for name in known),
            *((name, f"{name} (no such script)") for name in missing),
        ]

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        scope = "all" if draft.script_allowlist is None else "chosen"
        controls = {"script_scope": scope, "chosen_scripts": draft.script_allowlist or []}
        return super().controls_for(draft) | controls

    def values(self) -> dict[str, Any]:
        scope, ticked = self.cleaned_data["script_scope"], self.cleaned_data["chosen_scripts"]
        saved = self.draft.script_allowlist
        if scope == "all":
            allowlist = None
        elif not scope or (saved is not None and set(ticked) == set(saved)):
            allowlist = saved  # Ticks have no order.
        else:
            allowlist = ticked
        return super().values() | {"script_allowlist": allowlist}
