"""The audit log's page and its export."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from agentsettings.web.exports import export
from agentsettings.web.forms import Picker
from agentsettings.web.rendering import form_status, render_page
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.audit_search import (
    BACKWARDS,
    EXPORT_COLUMNS,
    LARGEST_ID,
    MAX_REMOTE,
    Filters,
    Search,
    with_places,
)
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import Outcome, action_wordings
from agentsettings.workspaces.pages import page

ANY = ("", "Any")
PAGE_SIZE = 50


def _id_field(**options: Any) -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=LARGEST_ID, **options)


def _day_field(label: str) -> forms.DateField:
    """Only as 2026-03-01, since 03/01/2026 is two different days."""
    widget = forms.DateInput({"type": "date"})
    return forms.DateField(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)


def _text_field(label: str, example: str = "", limit: int = 200, **attrs: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example, **attrs})
    return forms.CharField(label=label, required=False, max_length=limit, widget=widget)


class HistoryFilters(forms.Form):
    """What the audit log and Runs share. Names are typed, since what they name may be gone."""

    q = _text_field("Command, tool or argument", "git push")
    repository = _text_field("Repository", "acme/app", MAX_REMOTE, list="known-repositories")
    since = _day_field("From (UTC)")
    until = _day_field("To (UTC)")
    project = _text_field("Project", list="known-projects")
    rule = _text_field("Rule")
    outcome = forms.ChoiceField(required=False, choices=[ANY, *Outcome.choices])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", BACKWARDS)


def _actions() -> list[tuple[str, str]]:
    return [ANY, *((action, action) for action in sorted(action_wordings()))]


class FilterForm(HistoryFilters):
    person = forms.CharField(required=False, max_length=254)
    action = forms.ChoiceField(required=False, choices=_actions)
    profile = _id_field()
    run = _id_field()
    before = _id_field(widget=forms.HiddenInput)
    after = _id_field(widget=forms.HiddenInput)

    def list_profiles(self, workspace: Workspace) -> None:
        """Call it after validation. The choices are ids, so a deleted profile can stay chosen."""
        rows = above.contents.profile_names(workspace)
        kept = dict([ANY])
        if chosen := self.cleaned_data.get("profile"):
            kept[str(chosen)] = dict(rows.filter(pk=chosen)).get(chosen, "A deleted profile")
        search_url = f"{workspace.url('profile_options')}?ids"
        self.fields["profile"].widget = Picker(rows, kept=kept, search_url=search_url)

    def filters(self) -> Filters:
        return Filters(
            **{each.name: self.cleaned_data[each.name] for each in self.visible_fields()}
        )


@page(get=Right.MANAGE)
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _log_page(request, actor, FilterForm(request.GET))


@page(get=Right.MANAGE)
def audit_export(request: HttpRequest, actor: Actor) -> HttpResponse | StreamingHttpResponse:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return _log_page(request, actor, form)
    batches = Search(actor, form.filters()).batches()
    return export(request, f"{actor.workspace.slug}-audit", EXPORT_COLUMNS, batches)


def _log_page(request: HttpRequest, actor: Actor, form: FilterForm) -> HttpResponse:
    context: dict[str, Any] = {"form": form, "is_filtered": True}
    if form.is_valid():
        found = Search(actor, form.filters()).page(
            PAGE_SIZE, before=form.cleaned_data["before"], after=form.cleaned_data["after"]
        )
        ids = {each.profile_id for each in found.items}
        names = dict(above.contents.profile_names(actor.workspace).filter(pk__in=ids).order_by())
        for event in with_places(actor.workspace, found.items):
            event.profile_name = names.get(event.profile_id or 0, "")
        context |= {
            "found": found,
            "is_filtered": form.filters() != Filters(),
            "stopped_short": found.older and len(found.items) < PAGE_SIZE,
        }
    form.list_profiles(actor.workspace)
    return render_page(request, "workspaces/audit.html", context, status=form_status(form))
