from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.errors import NotFound
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.inbox.forms import VerdictForm
from governor.inbox.services import decision_take, get_decision
from governor.learning import proposals
from governor.learning.evidence import run_rate
from governor.learning.freezing import freeze_lift
from governor.learning.overview import Overview
from profiles.selectors import get_profile

RATINGS = {"good": True, "bad": False}


@page(get=Right.READ)
def governor_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    overview = Overview(actor, profile) if actor.is_admin else None
    context = {"view": "profile_governor", "profile": profile, "overview": overview}
    return render_page(request, "learning/governor.html", context)


@page(post=Right.OWN)
def lift(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    freeze_lift(actor, get_profile(actor, pk=profile_id))
    messages.success(request, "Lifted the freeze.")
    return redirect(actor.workspace.url("profile_governor", profile_id))


@page(post=Right.OWN)
def decide(request: HttpRequest, actor: Actor, proposal_id: int) -> HttpResponse:
    proposal, form = get_decision(actor, proposal_id), VerdictForm(request.POST)
    if proposal.kind != proposals.KIND or proposal.profile_id is None:
        raise NotFound("There is no such proposal.")
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    taken = decision_take(actor, proposal_id, form.answer())
    messages.success(request, f"{taken.get_status_display()}: {taken}")
    return redirect(actor.workspace.url("profile_governor", proposal.profile_id))


@page(post=Right.MANAGE)
def rate(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    rating = request.POST.get("rating", "")
    if rating not in RATINGS:
        raise ValidationError("Press Good or Bad.")
    run_rate(actor, run_id, success=RATINGS[rating])
    messages.success(request, f"Rated run {run_id} as {rating}.")
    return redirect(actor.workspace.url("run", run_id))
