"""The Runs page and its export."""

from django import forms
from django.db.models import Exists, Model, OuterRef, Q
from django.http import HttpRequest, HttpResponse, QueryDict, StreamingHttpResponse

from agentsettings.common.characters import storable
from agentsettings.web.exports import export
from agentsettings.web.rendering import form_status, render_page, server_url
from agentsettings.workspaces.access import Actor, Right, members_of
from agentsettings.workspaces.models import User
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.views.audit import ANY, HistoryFilters
from governor.runs.models import Run, Source, Status
from governor.runs.search import EXPORT_COLUMNS, Filters, Search
from profiles.forms.pickers import profile_picker

PER_PAGE = 25
# The rest wait behind More filters.
USUAL_FILTERS = ["text", "repository", "since", "until", "status", "source", "profile", "person"]
# See `Run.shown_status`.
STATUSES = dict(Status.choices) | {
    Status.SUCCEEDED: "Succeeded or ended",
    Status.CANCELLED: "Cancelled or out of touch",
}


class PersonField(forms.ModelChoiceField):
    """The members, and those who have left runs behind."""

    def __init__(self, actor: Actor) -> None:
        self.members = set(members_of(actor.workspace).values_list("pk", flat=True))
        has_runs = Exists(Run.objects.visible_to(actor).filter(person=OuterRef("pk")))
        people = User.objects.filter(Q(pk__in=self.members) | has_runs).order_by("email")
        super().__init__(people, to_field_name="email", empty_label="Any", required=False)

    def label_from_instance(self, person: Model) -> str:
        return str(person) if person.pk in self.members else f"{person} (left)"


class RunFilters(HistoryFilters):
    text = forms.CharField(
        label="Prompt contains", required=False, max_length=200, widget=forms.SearchInput
    )
    status = forms.ChoiceField(choices=[ANY, *STATUSES.items()], required=False)
    source = forms.ChoiceField(choices=[ANY, *Source.choices], required=False)
    profile = forms.CharField(required=False, max_length=200)
    charged_to = forms.CharField(label="Charged to profile", required=False, max_length=200)
    team = forms.CharField(required=False, max_length=200)
    model = forms.CharField(required=False, max_length=200)
    before = forms.IntegerField(min_value=1, required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict, actor: Actor) -> None:
        super().__init__(data)
        slug, kept = storable(data.get("profile", "")), {"": "Any"}
        if slug and not actor.workspace.profiles.filter(slug=slug).exists():
            kept[slug] = f"{slug} (deleted)"
        self.fields["profile"].widget = profile_picker(actor, slug, kept=kept, only_usable=False)
        self.fields["outcome"].label = "Outcome of a call"
        if actor.is_admin:
            self.fields["person"] = PersonField(actor)

    def usual(self) -> list[forms.BoundField]:
        return [self[name] for name in USUAL_FILTERS if name in self.fields]

    def more(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name not in USUAL_FILTERS]

    def uses_more(self) -> bool:
        return any(field.data for field in self.more())

    def filters(self) -> Filters:
        values = {field.name: self.cleaned_data[field.name] for field in self.visible_fields()}
        person = values.pop("person", None)
        return Filters(**values, person=person.email if person else "")


@page(get=Right.READ)
def run_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    return _list_page(request, actor, RunFilters(request.GET, actor))


@page(get=Right.READ)
def run_export(request: HttpRequest, actor: Actor) -> HttpResponse | StreamingHttpResponse:
    form = RunFilters(request.GET, actor)
    if not form.is_valid():
        return _list_page(request, actor, form)
    batches = Search(actor, form.filters()).batches()
    return export(request, f"{actor.workspace.slug}-runs", EXPORT_COLUMNS, batches)


def _list_page(request: HttpRequest, actor: Actor, form: RunFilters) -> HttpResponse:
    found = None
    if form.is_valid():
        found = Search(actor, form.filters()).page(PER_PAGE, form.cleaned_data["before"])
    login = f"agentsettings login {server_url(request)}"
    context = {"form": form, "found": found, "login": login, "per_page": PER_PAGE}
    return render_page(request, "runs/list.html", context, status=form_status(form))
