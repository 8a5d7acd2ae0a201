from typing import Any

from django import forms

from agentsettings.text import SLUG_LENGTH
from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from governor.runs.triggers.models import Trigger
from profiles.choices import Agent
from profiles.selectors import why_unusable


class TriggerForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="Lower-case letters, digits, hyphens and underscores."
    )
    prompt = ProseField(help_text="Only you and admins can read it.")
    project = forms.ChoiceField()
    profile = forms.TypedChoiceField(required=False, empty_value=None)
    agent = forms.TypedChoiceField(
        choices=[("", "The profile's choice"), *Agent.choices], required=False, empty_value=None
    )

    def __init__(self, data: Any, actor: Actor, trigger: Trigger | None = None) -> None:
        super().__init__(data)
        pinned = trigger.profile if trigger else None
        # A pin that has become unusable stays listed, or saving would quietly drop it.
        profiles = [
            (profile.slug, f"{profile}{'' if profile.enabled else ' (disabled)'}")
            for profile in actor.workspace.profiles.all()
            if profile == pinned or not why_unusable(actor, profile)
        ]
        projects = actor.workspace.projects.values_list("name", "name")
        self.fields["profile"].choices = [("", "Workspace default"), *profiles]  # type: ignore[attr-defined]
        self.fields["project"].choices = list(projects)  # type: ignore[attr-defined]
        if trigger:
            del self.fields["name"]
            self.initial = {name: getattr(trigger, name) for name in self.fields}
            self.initial |= {"project": trigger.project.name, "profile": pinned and pinned.slug}
