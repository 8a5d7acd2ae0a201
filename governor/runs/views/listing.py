from django import forms
from django.db.models import Exists, Model, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict

from agentsettings.web.rendering import form_status, render_page, server_url
from agentsettings.workspaces.access import Actor, Right, members_of
from agentsettings.workspaces.models import User
from agentsettings.workspaces.pages import page
from governor.runs.models import Run, Source, Status
from governor.runs.search import find_runs
from profiles.pickers import profile_picker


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
    status = forms.ChoiceField(choices=[("", "Any"), *Status.choices], required=False)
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
