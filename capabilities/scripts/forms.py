from django import forms

from agentsettings.text import SLUG_LENGTH
from agentsettings.web.forms import ProseField
from capabilities.models.script import DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS, SCRIPT_TIERS


class ScriptForm(forms.Form):
    name = forms.CharField(
        max_length=SLUG_LENGTH, help_text="What agents and script allowlists call it."
    )
    description = forms.CharField(
        required=False, help_text="Agents read this. Say what it does and which arguments it takes."
    )
    body = ProseField(
        label="Script",
        widget=forms.Textarea({"rows": 8, "class": "code", "spellcheck": "false"}),
        help_text="Runs with /bin/sh unless a #! line says otherwise. "
        "Its arguments arrive as JSON on standard input.",
    )
    tier = forms.ChoiceField(
        choices=SCRIPT_TIERS,
        help_text="Every deploy call waits for an admin and the deploy secret.",
    )
    timeout_seconds = forms.IntegerField(
        label="Timeout, in seconds",
        initial=DEFAULT_TIMEOUT_SECONDS,
        min_value=1,
        max_value=MAX_TIMEOUT_SECONDS,
    )
    destructive = forms.BooleanField(
        required=False, help_text="Its calls follow the autonomy setting for destructive actions."
    )
