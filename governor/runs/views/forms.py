"""Forms that queue a run."""

from typing import Any

from django import forms

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.services.projects import DEFAULT_PROJECT
from profiles.overlays.active import active_of
from profiles.pickers import profile_picker
from profiles.selectors import default_profile


class DispatchForm(forms.Form):
    # Not a ChoiceField: the launch says why a profile that has since been disabled is refused.
    profile = forms.CharField(required=False, empty_value=None)

    def __init__(self, data: Any, actor: Actor, **options: Any) -> None:
        super().__init__(data, **options)
        default = default_profile(actor.workspace)
        kept = {"": f"Workspace default ({default or 'no profile'})"}
        picker = profile_picker(actor, self["profile"].value(), kept=kept, only_usable=True)
        self.fields["profile"].widget = picker


class NewRunForm(DispatchForm):
    prompt = ProseField(rows=6, help_text="What the agent should do.")
    project = forms.ChoiceField(initial=DEFAULT_PROJECT)

    field_order = ["prompt", "project", "profile"]

    def __init__(self, data: Any, actor: Actor) -> None:
        active = active_of(actor)
        super().__init__(
            data, actor, initial={"profile": active and active.profile and active.profile.slug}
        )
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]

    def clean_prompt(self) -> str:
        prompt: str = self.cleaned_data["prompt"]
        if not prompt.strip():
            raise forms.ValidationError("Say what the agent should do.")
        return prompt
