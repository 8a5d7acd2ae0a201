"""Where a person lets a client in, and where they see and end what they have let in."""

from typing import Any

from csp.decorators import csp_replace
from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from agentsettings.common.errors import Conflict
from agentsettings.web.forms import submitted
from agentsettings.web.rendering import form_status, paginate, render_page, server_url
from agentsettings.workspaces.access import Actor, Right, actor_in, workspaces_of
from agentsettings.workspaces.pages import page, signed_in_user
from agentsettings.workspaces.views.entry import get_or_post
from governor.oauth import consents
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.views.starting import NewRunForm, refusals_on


class ConsentForm(NewRunForm):
    prompt = None  # type: ignore[assignment]
    workspace = forms.CharField(widget=forms.HiddenInput)
    person = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data, actor)
        self.initial.update({"workspace": actor.workspace.slug, "person": actor.user.pk})


# A browser holds the form's redirect, and every one that the client adds, to `form-action`.
@csp_replace({"form-action": None})
@never_cache
@login_required
@get_or_post
def authorize(request: HttpRequest) -> HttpResponse:
    from governor.oauth import protocol  # It loads oauthlib, which an idle worker can do without.

    asking = protocol.read_asking(request.GET, server_url(request))
    if fault := asking.fault:
        # Anyone can register any redirect, so the browser goes there only at the person's word.
        back = asking.answer(error=fault.error, error_description=fault.description)
        return render(request, "oauth/faulty.html", {"asking": asking, "back": back}, status=400)
    if "deny" in request.POST:
        return _to_client(asking.answer(error="access_denied"))

    user = signed_in_user(request)
    if request.POST.get("person", str(user.pk)) != str(user.pk):
        raise Conflict(f"You have since signed in as {user.email}. Go back and reload the page.")
    workspaces = list(workspaces_of(user))
    context: dict[str, Any] = {"asking": asking, "workspaces": workspaces}
    only = workspaces[0].slug if len(workspaces) == 1 else None
    if not (slug := request.POST.get("workspace") or request.GET.get("workspace") or only):
        return render(request, "oauth/consent.html", context)

    actor = actor_in(user, slug)
    form = ConsentForm(submitted(request), actor)
    if form.is_valid():
        with refusals_on(form):
            code = consents.consent_give(
                actor,
                asking.client,
                project=form.cleaned_data["project"],
                profile=form.cleaned_data["profile"],
                redirect_uri=asking.redirect_uri,
                code_challenge=asking.code_challenge,
            )
            return _to_client(asking.answer(code=code))
    context |= {"form": form, "workspace": actor.workspace}
    return render(request, "oauth/consent.html", context, status=form_status(form))


@page(get=Right.READ)
def client_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, consents.connected_clients(actor)),
        "url": f"{server_url(request)}/mcp",
    }
    return render_page(request, "oauth/clients.html", context)


@page(post=Right.RUN)
def client_disconnect(request: HttpRequest, actor: Actor, run_id: int) -> HttpResponse:
    run_cancel(actor, run_id)
    messages.success(request, "Client disconnected.")
    return redirect(actor.workspace.url("clients"))


def _to_client(address: str) -> HttpResponse:
    """Django's own redirect refuses an editor's scheme."""
    return HttpResponse(status=303, headers={"Location": address})
