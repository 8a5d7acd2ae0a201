"""A profile's actions, on the run page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.errors import Refusal
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.actions import Action, actions_of
from governor.runs.launching import bind_profile
from governor.runs.models import Run
from governor.runs.terminal.follow_ups import action_queue, takes_follow_up
from governor.runs.views.starting import announce


def offers_to(actor: Actor, run: Run) -> list[tuple[Action, str]]:
    """Each action, with the reason that this person cannot take it, if there is one."""
    actions = actions_of(run) if takes_follow_up(actor, run) else []
    return [(action, _obstacle(actor, run, action)) for action in actions]


@page(post=Right.RUN)
def take(request: HttpRequest, actor: Actor, run_id: int, number: int) -> HttpResponse:
    queued = action_queue(actor, run_id, number)
    announce(request, queued)
    return redirect(actor.workspace.url("run", queued.pk))


def _obstacle(actor: Actor, run: Run, action: Action) -> str:
    try:
        bind_profile(actor, action.profile or (run.profile.slug if run.profile else None))
    except Refusal as refusal:
        return str(refusal)
    return ""
