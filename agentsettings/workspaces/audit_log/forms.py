from collections.abc import Mapping
from typing import Any

from django import forms

from agentsettings.workspaces.audit_log.search import LARGEST_ID, Filters
from agentsettings.workspaces.models.audit import Outcome, action_wordings

ANY = ("", "Any")


def _id_field(**options: Any) -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=LARGEST_ID, **options)


def _day_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


def _actions() -> list[tuple[str, str]]:
    return [ANY, *((action, action) for action in sorted(action_wordings()))]


class FilterForm(forms.Form):
    q = forms.CharField(label="Target or rule", required=False, max_length=200)
    person = forms.CharField(required=False, max_length=254)
    action = forms.ChoiceField(required=False, choices=_actions)
    outcome = forms.ChoiceField(required=False, choices=[ANY, *Outcome.choices])
    profile = _id_field(widget=forms.Select)
    run = _id_field()
    since = _day_field("From (UTC)")
    until = _day_field("To (UTC)")
    before = _id_field(widget=forms.HiddenInput)
    after = _id_field(widget=forms.HiddenInput)

    def __init__(self, query: Mapping[str, Any], profile_names: Mapping[int, str]) -> None:
        super().__init__(query)
        choices = dict([ANY, *((str(pk), name) for pk, name in profile_names.items())])
        choices.setdefault(query.get("profile", ""), "A deleted profile")
        self.fields["profile"].widget.choices = list(choices.items())

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def filters(self) -> Filters:
        return Filters(
            **{each.name: self.cleaned_data[each.name] for each in self.visible_fields()}
        )
