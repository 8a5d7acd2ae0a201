"""Trying a proposal on a share of runs, and ending a rollout by hand."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import Conflict, NotFound
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.inbox.services import get_decision
from governor.learning.proposals import ProfileProposal, proposal_try
from governor.learning.rollouts.services import rollout_promote, rollout_stop
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.settings_diff import settings_diff
from profiles.views.trying import ShareForm, started


@page(get=Right.OWN, post=Right.OWN)
def try_proposal(request: HttpRequest, actor: Actor, proposal_id: int) -> HttpResponse:
    proposal, form = get_decision(actor, proposal_id), ShareForm(submitted(request))
    if proposal.kind != ProfileProposal.name or proposal.profile is None:
        raise NotFound("There is no such proposal.")
    if form.is_valid():
        with errors_beside_fields(form):
            proposal_try(actor, proposal.profile, proposal.pk, form.cleaned_data["percent"])
            return started(request, actor, proposal.profile)
    changes = settings_diff(proposal.payload["before"], proposal.payload["values"])
    context = {"proposal": proposal, "changes": changes, "form": form}
    return render_dialog(request, "rollouts/try_proposal.html", context, status=form_status(form))


@page(post=Right.MANAGE, edits=True)
def stop(request: HttpRequest, actor: Actor, profile_id: int, rollout_id: int) -> HttpResponse:
    rollout_stop(actor, _still_trying(actor, profile_id, rollout_id))
    messages.success(request, "Rolled back. Every new run gets the present version.")
    return redirect(actor.workspace.url("profile_governor", profile_id))


@page(post=Right.MANAGE, edits=True)
def promote(request: HttpRequest, actor: Actor, profile_id: int, rollout_id: int) -> HttpResponse:
    rollout_promote(actor, _still_trying(actor, profile_id, rollout_id))
    messages.success(request, "Promoted. Every new run gets the change.")
    return redirect(actor.workspace.url("profile_governor", profile_id))


def _still_trying(actor: Actor, profile_id: int, rollout_id: int) -> Profile:
    """A page that was left open must not end a later rollout, which it never showed."""
    profile = get_profile(actor, pk=profile_id)
    if (rollout := profile.rollouts.filter(pk=rollout_id).first()) is None:
        raise NotFound("There is no such rollout.")
    if not rollout.is_running:
        ending = rollout.get_status_display().lower()
        raise Conflict(f"This rollout has already been {ending}. {rollout.reason}")
    return profile
