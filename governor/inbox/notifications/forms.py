from django import forms


class ChannelForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Who it reaches, such as “On-call Slack”.")
    url = forms.CharField(
        label="URL",
        max_length=2_000,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="It is stored encrypted, and never shown again.",
    )
