"""The Runs page, whose search costs no more as the runs grow in number."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms
from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from agentsettings.web.rendering import form_status, render_page, server_url
from agentsettings.workspaces.access import Actor, Right, members_of
from agentsettings.workspaces.models import User
from agentsettings.workspaces.pages import page
from governor.runs.models import Run, Source, Status
from governor.runs.selectors import visible_runs
from profiles.forms.pickers import profile_picker

PER_PAGE = 25
# The most runs that one page looks through for matches.
WINDOW = 5_000
# Each has an index. The likeliest to be rare comes first.
FACETS = ["profile", "person", "project", "status", "source"]
# See `Run.shown_status`.
STATUSES = dict(Status.choices) | {
    Status.SUCCEEDED: "Succeeded or ended",
    Status.CANCELLED: "Cancelled or out of touch",
}


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    older: int | None
    """The `before` of the next page."""


def find_runs(actor: Actor, filters: Mapping[str, Any]) -> Found:
    """The first filter uses its index. The rest are checked on the next `WINDOW` runs it finds."""
    facets = [(name, filters[name]) for name in FACETS if filters.get(name)]
    runs = visible_runs(actor)
    if before := filters.get("before"):
        runs = runs.filter(pk__lt=before)
    if facets and actor.is_admin:  # A member's first filter is their own runs.
        runs = runs.filter(facets.pop(0))

    edge = None
    if facets or filters.get("text"):
        edge = runs.values_list("pk", flat=True)[WINDOW - 1 : WINDOW].first()
        runs = runs.filter(*facets, pk__gte=edge or 0, prompt__icontains=filters.get("text", ""))

    rows = list(runs.select_related("machine").defer("plan", "report", "answer")[: PER_PAGE + 1])
    return Found(rows[:PER_PAGE], rows[PER_PAGE - 1].pk if len(rows) > PER_PAGE else edge)


class PersonField(forms.ModelChoiceField):
    """The members, and those who have left runs behind."""

    def __init__(self, actor: Actor) -> None:
        self.members = set(members_of(actor.workspace).values_list("pk", flat=True))
        has_runs = Exists(Run.objects.visible_to(actor).filter(person=OuterRef("pk")))
        people = User.objects.filter(Q(pk__in=self.members) | has_runs).order_by("email")
        super().__init__(people, to_field_name="email", empty_label="Any", required=False)

    def label_from_instance(self, person: Model) -> str:
        return str(person) if person.pk in self.members else f"{person} (left)"


class RunFilters(forms.Form):
    text = forms.CharField(label="Prompt contains", required=False, widget=forms.SearchInput)
    status = forms.ChoiceField(choices=[("", "Any"), *STATUSES.items()], required=False)
    source = forms.ChoiceField(choices=[("", "Any"), *Source.choices], required=False)
    before = forms.IntegerField(min_value=1, required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict, actor: Actor) -> None:
        super().__init__(data)
        workspace = actor.workspace
        self.fields["profile"] = _one_of(workspace.profiles.all(), "slug")
        self.fields["profile"].widget = profile_picker(
            actor, data.get("profile"), kept={"": "Any"}, only_usable=False
        )
        self.fields["project"] = _one_of(workspace.projects.all(), "name")
        if actor.is_admin:
            self.fields["person"] = PersonField(actor)


def _one_of(rows: QuerySet, key: str) -> forms.Field:
    return forms.ModelChoiceField(rows, to_field_name=key, empty_label="Any", required=False)


@page(get=Right.READ)
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = RunFilters(request.GET, actor)
    context = {
        "form": form,
        "found": find_runs(actor, form.cleaned_data) if form.is_valid() else None,
        "login": f"agentsettings login {server_url(request)}",
    }
    return render_page(request, "runs/list.html", context, status=form_status(form))
