from django import forms
from django.http import QueryDict

from agentsettings.web.forms import ProseField
from governor.inbox.kinds import KINDS, Answer
from governor.inbox.models import Decision

VERDICTS = [("approve", "Approve"), ("reject", "Reject")]


class FilterForm(forms.Form):
    status = forms.ChoiceField(
        choices=[("pending", "Pending"), ("history", "History")], required=False
    )
    kind = forms.ChoiceField(
        choices=lambda: [("", "All kinds"), *sorted((k.name, k.label) for k in KINDS.values())],
        required=False,
    )


class VerdictForm(forms.Form):
    """The button that was pressed sends `verdict`."""

    verdict = forms.ChoiceField(choices=VERDICTS, widget=forms.HiddenInput)
    note = ProseField(label="Note", rows=1, required=False)

    def answer(self) -> Answer:
        values = dict(self.cleaned_data)
        return Answer(approves=values.pop("verdict") == "approve", **values)


class AnswerForm(VerdictForm):
    def __init__(self, decision: Decision, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"decision-{decision.pk}-%s")
        self.fields.update(KINDS[decision.kind].controls(decision))
