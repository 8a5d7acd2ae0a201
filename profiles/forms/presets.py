from django import forms

from agentsettings.web.forms import ProseField
from profiles.models import PromptPreset

_FIELDS = forms.fields_for_model(PromptPreset)


class PresetTextForm(forms.Form):
    text = ProseField(help_text=_FIELDS["text"].help_text, rows=12)


class NewPresetForm(PresetTextForm):
    name = _FIELDS["name"]

    field_order = ["name"]
