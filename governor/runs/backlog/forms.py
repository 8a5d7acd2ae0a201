from django import forms

from agentsettings.web.forms import ProseField
from governor.runs.models import Readiness


class ItemForm(forms.Form):
    title = forms.CharField(max_length=200)
    body = ProseField(
        label="Details", required=False, rows=6, help_text="With the title, the run's prompt."
    )
    readiness = forms.ChoiceField(choices=Readiness.choices)
