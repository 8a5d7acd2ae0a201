from typing import Any

from django import forms

from agentsettings.web.forms import ProseField


class WriteOnlyTextarea(forms.Textarea):
    """Takes a multi-line key, which a password input would flatten, and never sends it back."""

    def format_value(self, value: Any) -> None:
        return None


class ValueForm(forms.Form):
    value = ProseField(
        widget=WriteOnlyTextarea(
            {"rows": 3, "class": "code", "autocomplete": "off", "spellcheck": "false"}
        ),
        help_text="It is stored encrypted, and never shown again.",
    )


class SecretForm(ValueForm):
    name = forms.CharField(help_text="Letters, digits and underscores, such as API_TOKEN.")

    field_order = ["name", "value"]
