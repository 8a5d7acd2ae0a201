from typing import Any

from django import forms
from django.db.models.functions import Lower

from agentsettings.web.pickers import Picker
from agentsettings.workspaces.audit_log.search import LARGEST_ID, Filters
from agentsettings.workspaces.models import Workspace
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
    profile = _id_field()
    run = _id_field()
    since = _day_field("From (UTC)")
    until = _day_field("To (UTC)")
    before = _id_field(widget=forms.HiddenInput)
    after = _id_field(widget=forms.HiddenInput)

    def list_profiles(self, workspace: Workspace) -> None:
        """By id, which outlives a profile. Call it after validation."""
        rows = workspace.profiles.order_by(Lower("name"), "slug").values_list("pk", "name")
        kept = dict([ANY])
        if chosen := self.cleaned_data.get("profile"):
            kept[str(chosen)] = dict(rows.filter(pk=chosen)).get(chosen, "A deleted profile")
        search_url = f"{workspace.url('profile_options')}?ids"
        self.fields["profile"].widget = Picker(rows, kept=kept, search_url=search_url)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This is before the first day.")

    def filters(self) -> Filters:
        return Filters(
            **{each.name: self.cleaned_data[each.name] for each in self.visible_fields()}
        )
