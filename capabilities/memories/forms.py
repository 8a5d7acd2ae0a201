from typing import Any

from django import forms

from agentsettings.text import SLUG_LENGTH
from agentsettings.web.forms import ProseField
from agentsettings.workspaces.access import Actor
from capabilities.models import MemoryKind, MemoryScope


class MemoryForm(forms.Form):
    name = forms.CharField(max_length=SLUG_LENGTH, help_text="A handle, such as release-day.")
    content = ProseField(rows=5, help_text="One thing, written so that it stands alone.")
    kind = forms.ChoiceField(
        choices=MemoryKind.choices,
        help_text="Semantic is a fact, episodic a past event, and procedural a how-to.",
    )
    scope = forms.ChoiceField(
        choices=MemoryScope.choices, help_text="Only you and your runs see a personal memory."
    )
    project = forms.ChoiceField(required=False, help_text="For the project scope only.")

    def __init__(self, *args: Any, actor: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if actor.can_manage:
            projects = actor.workspace.projects.values_list("name", "name")
            self.fields["project"].choices = [("", "None"), *projects]  # type: ignore[attr-defined]
        else:
            del self.fields["project"]
            self.fields["scope"].widget.choices = [(MemoryScope.PERSONAL.value, "Personal")]

    def clean(self) -> None:
        """Leaving the project scope leaves the project, though its box still shows it."""
        was_in_project = self.initial.get("scope") == MemoryScope.PROJECT
        if was_in_project and self.cleaned_data.get("scope") != MemoryScope.PROJECT:
            self.cleaned_data["project"] = ""
