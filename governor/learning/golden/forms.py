from typing import Any

from django import forms

from agentsettings.web.forms import ProseField
from agentsettings.workspaces.models import Workspace
from governor.learning.golden.checks import SCHEMA
from governor.runs.cron import CronField, ZoneField


class LinesField(ProseField):
    def __init__(self, help_text: str = "One to a line.") -> None:
        super().__init__(rows=2, required=False, help_text=help_text)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class CaseForm(forms.Form):
    name = forms.CharField(max_length=100)
    project = forms.ChoiceField()
    prompt = ProseField()
    succeeded = forms.BooleanField(label="The run must succeed", required=False, initial=True)
    answer_contains = LinesField()
    answer_lacks = LinesField()
    answer_equals = ProseField(rows=2, required=False)
    tool_called = LinesField("Gateway tools, such as task.list, one to a line.")
    tool_not_called = LinesField("A call that was refused counts too.")
    diff_touches = LinesField("Files or directories, one to a line.")
    diff_contains = LinesField()
    max_cost_usd = forms.FloatField(label="Cost at most ($)", required=False, min_value=0)
    max_turns = forms.IntegerField(label="Turns at most", required=False, min_value=1)
    rubric = ProseField(rows=3, required=False, help_text="If set, a judge scores the work by it.")

    def __init__(self, *args: Any, workspace: Workspace, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        projects = [(project.name, project.name) for project in workspace.projects.all()]
        if self.initial.get("project") == "":  # It was deleted.
            projects.insert(0, ("", "Choose a project"))
        self.fields["project"] = forms.ChoiceField(choices=projects)

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        for name, field in self.fields.items():
            # An imported text may span lines, which the control would save as several texts.
            stored = self.initial.get(name)
            if (
                isinstance(stored, list)
                and field.clean(field.prepare_value(stored)) == values[name]
            ):
                values[name] = stored
        checks = {name: values.pop(name) for name in SCHEMA["properties"]}
        return values | {"checks": {n: v for n, v in checks.items() if v not in (None, "", [])}}


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text='JSON Lines, such as {"name": "Sum", "prompt": "2 + 2?", '
        '"checks": {"answer_contains": ["4"]}}'
    )


class ScheduleForm(forms.Form):
    cron = CronField(required=False, help_text="Such as 0 6 * * MON. Empty means on demand only.")
    timezone = ZoneField()
