"""The Teams page."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor, Right, members_of
from agentsettings.workspaces.models import Team
from agentsettings.workspaces.models.teams import MAX_PROVIDER_NAME, MAX_TEAM_NAME
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import teams


class TeamForm(forms.Form):
    name = forms.CharField(max_length=MAX_TEAM_NAME)
    group = forms.CharField(
        label="Single sign-on group",
        max_length=MAX_PROVIDER_NAME,
        required=False,
        help_text="Whoever has it in their groups claim is in the team too. Entra sends ids.",
    )
    members = forms.MultipleChoiceField(
        label="Added by hand", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, data: Any, team: Team) -> None:
        by_hand = team.places.filter(by_hand=True).select_related("user") if team.pk else []
        members = [place.user.email for place in by_hand]
        super().__init__(data, initial={"name": team.name, "group": team.group, "members": members})
        people = [(person.email, person.label) for person in members_of(team.workspace)]
        self.fields["members"].choices = people  # type: ignore[attr-defined]
        if team.scim_id:
            del self.fields["name"]
        if team.scim_id or not (settings.OIDC_ISSUER or team.group):
            del self.fields["group"]


@page(get=Right.READ)
def team_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    shown = paginate(request, teams.teams_in(actor.workspace))
    uses = above.contents.uses_of_teams(actor.workspace)
    context = {"page": shown, "rows": [(team, uses.get(team.name, [])) for team in shown]}
    return render_page(request, "workspaces/teams.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def team_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = TeamForm(submitted(request), Team(workspace=actor.workspace))
    if form.is_valid():
        with errors_beside_fields(form):
            team = teams.team_create(actor, **form.cleaned_data)
            messages.success(request, f"Team “{team}” created.")
            return redirect(actor.workspace.url("teams"))
    template = "workspaces/team_form.html"
    return render_dialog(request, template, {"form": form}, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def team_edit(request: HttpRequest, actor: Actor, team_id: int) -> HttpResponse:
    team = teams.get_team(actor, pk=team_id)
    form = merged(request, TeamForm(submitted(request), team))
    if form.is_valid():
        with errors_beside_fields(form):
            saved = teams.team_update(actor, team_id, **form.cleaned_data)
            messages.success(request, f"Team “{saved}” saved.")
            return redirect(actor.workspace.url("teams"))
    context = {"form": form, "team": team}
    return render_dialog(request, "workspaces/team_form.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def team_delete(request: HttpRequest, actor: Actor, team_id: int) -> HttpResponse:
    team = teams.get_team(actor, pk=team_id)
    if request.method == "POST":
        teams.team_delete(actor, team_id)
        messages.success(request, f"Team “{team}” deleted.")
        return redirect(actor.workspace.url("teams"))
    context = {"subject": team, "blockers": teams.team_blockers(team)}
    if team.scim_id:
        context["consequence"] = "The identity provider may create it again."
    return render_dialog(request, "components/confirm_delete.html", context)
