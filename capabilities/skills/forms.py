from typing import Any

from django import forms
from django.http import QueryDict

from agentsettings.web.forms import ProseField
from capabilities.agents import Agent
from capabilities.models import Skill
from capabilities.skills.services import FIXED_WHEN_BUILT_IN


class SummaryForm(forms.Form):
    label = forms.CharField()
    description = ProseField(
        required=False,
        rows=2,
        help_text="Say when to use it. An agent decides from this whether to read the rest.",
    )


class NewSkillForm(SummaryForm):
    name = forms.CharField(
        label="Internal name",
        help_text="How profiles and agents refer to it, such as release-notes. It cannot change.",
    )

    field_order = ["name"]


class SkillForm(SummaryForm):
    agent_targets = forms.MultipleChoiceField(
        choices=Agent.choices,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Select none and it applies to every agent.",
    )
    enabled = forms.BooleanField(
        label="Available to agents", required=False, help_text="When off, no run sees or reads it."
    )
    instructions = ProseField(
        label="Instructions (Markdown)",
        required=False,
        widget=forms.Textarea({"rows": 22, "class": "code"}),
    )

    def __init__(self, skill: Skill, data: QueryDict | None) -> None:
        initial: dict[str, Any] = {name: getattr(skill, name) for name in self.base_fields}
        super().__init__(data, initial=initial)
        for name in FIXED_WHEN_BUILT_IN if skill.built_in else ():
            self.fields[name].disabled = True
            self.fields[name].help_text = "Fixed for a built-in skill."
