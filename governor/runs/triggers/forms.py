from typing import Any

from django import forms

from agentsettings.text import SLUG_LENGTH
from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from governor.runs.triggers.models import Trigger
from profiles.choices import Agent
from profiles.pickers import profile_picker


class TriggerForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="Lower-case letters, digits, hyphens and underscores."
    )
    prompt = ProseField(help_text="Only you and admins can read it.")
    project = forms.ChoiceField()
    profile = forms.CharField(required=False, empty_value=None, strip=False)
    agent = forms.TypedChoiceField(
        choices=[("", "The profile's choice"), *Agent.choices], required=False, empty_value=None
    )

    def __init__(self, data: Any, actor: Actor, trigger: Trigger | None = None) -> None:
        super().__init__(data)
        pinned = trigger.profile if trigger else None
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]
        if trigger:
            del self.fields["name"]
            self.initial = {name: getattr(trigger, name) for name in self.fields}
            self.initial |= {"project": trigger.project.name, "profile": pinned and pinned.slug}
        kept = {"": "Workspace default"}
        if pinned:  # Even if it has become unusable, or saving would quietly drop it.
            kept[pinned.slug] = f"{pinned}{'' if pinned.enabled else ' (disabled)'}"
        picker = profile_picker(actor, self["profile"].value(), kept=kept, only_usable=True)
        self.fields["profile"].widget = picker

    def clean_profile(self) -> str | None:
        slug: str | None = self.cleaned_data["profile"]
        if slug and slug not in self.fields["profile"].widget.kept:
            raise forms.ValidationError("That profile is gone, or you can no longer run it.")
        return slug
