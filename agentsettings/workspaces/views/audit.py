"""The audit log's page, and its CSV, which is safe to open in a spreadsheet."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from agentsettings.web.forms import Picker
from agentsettings.web.rendering import form_status, render_page, streamed_download
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.audit_search import LARGEST_ID, Filters, Search
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import Outcome, action_wordings
from agentsettings.workspaces.pages import page

ANY = ("", "Any")
PAGE_SIZE = 50

CSV_BATCH = 1000
CSV_COLUMNS = [
    "id", "created_at", "actor", "action", "target", "outcome", "rule", "run_id", "profile_id",
    "profile_version", "detail", "arrived_at",
]  # fmt: skip

# Where a spreadsheet expects semicolons between cells, quoting does not hold a cell together, and
# a formula could also start after a semicolon or on a new line. Full-width signs count too.
FORMULA_START = re.compile(
    r'^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[ "\xa0\u3000]*[-=+@\uff0d\uff1d\uff0b\uff20])'
)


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
        """Call it after validation. The choices are ids, so a deleted profile can stay chosen."""
        rows = above.contents.profile_names(workspace)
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


@page(get=Right.MANAGE)
def audit_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _log_page(request, actor, FilterForm(request.GET))


@page(get=Right.MANAGE)
def audit_export(request: HttpRequest, actor: Actor) -> HttpResponse | StreamingHttpResponse:
    form = FilterForm(request.GET)
    if not form.is_valid():
        return _log_page(request, actor, form)
    return streamed_download(
        request,
        _csv_chunks(Search(actor, form.filters())),
        filename=f"{actor.workspace.slug}-audit.csv",
        content_type="text/csv; charset=utf-8",
    )


def _log_page(request: HttpRequest, actor: Actor, form: FilterForm) -> HttpResponse:
    context: dict[str, Any] = {"form": form, "is_filtered": True}
    if form.is_valid():
        found = Search(actor, form.filters()).page(
            PAGE_SIZE, before=form.cleaned_data["before"], after=form.cleaned_data["after"]
        )
        ids = {each.profile_id for each in found.items}
        names = dict(above.contents.profile_names(actor.workspace).filter(pk__in=ids).order_by())
        for event in found.items:
            event.profile_name = names.get(event.profile_id or 0, "")
        context |= {
            "found": found,
            "is_filtered": form.filters() != Filters(),
            "stopped_short": found.older and len(found.items) < PAGE_SIZE,
        }
    form.list_profiles(actor.workspace)
    return render_page(request, "workspaces/audit.html", context, status=form_status(form))


def _csv_chunks(search: Search) -> Iterator[bytes]:
    """Each chunk is a query of its own, so a slow download holds no cursor open."""
    # Without the mark, Excel guesses the encoding.
    yield codecs.BOM_UTF8 + _csv_lines([CSV_COLUMNS])
    found = search.page(CSV_BATCH)
    while True:
        yield _csv_lines(
            [_csv_cell(getattr(event, name)) for name in CSV_COLUMNS] for event in found.items
        )
        if found.older is None:
            return
        found = search.page(CSV_BATCH, before=found.older)


def _csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return FORMULA_START.sub("'", value) if isinstance(value, str) else value


def _csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
