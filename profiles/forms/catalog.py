from django import forms

from profiles.models import CatalogEntry

_FIELDS = forms.fields_for_model(CatalogEntry)


class ModelChangesForm(forms.Form):
    label = _FIELDS["label"]
    input_price = _FIELDS["input_price"]
    cached_input_price = _FIELDS["cached_input_price"]
    output_price = _FIELDS["output_price"]
    retired = _FIELDS["retired"]


class NewModelForm(ModelChangesForm):
    agent = _FIELDS["agent"]
    model_id = _FIELDS["model_id"]
    retired = None

    field_order = ["agent", "model_id"]
