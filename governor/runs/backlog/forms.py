from typing import Any

from django import forms

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from governor.runs.models import Readiness
from profiles.pickers import profile_picker
from profiles.selectors import default_profile


class ItemForm(forms.Form):
    title = forms.CharField(max_length=200)
    body = ProseField(
        label="Details", required=False, rows=6, help_text="With the title, the run's prompt."
    )
    readiness = forms.ChoiceField(choices=Readiness.choices)


class DispatchForm(forms.Form):
    # Not a ChoiceField: the launch says why a profile that has since been disabled is refused.
    profile = forms.CharField(required=False, empty_value=None)

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        default = default_profile(actor.workspace)
        kept = {"": f"Workspace default ({default or 'no profile'})"}
        picker = profile_picker(actor, self["profile"].value(), kept=kept, only_usable=True)
        self.fields["profile"].widget = picker
