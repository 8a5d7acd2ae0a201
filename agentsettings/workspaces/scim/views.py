"""The SCIM endpoint, and the dialogs in which an owner turns it on and off."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from agentsettings.web.rendering import render_dialog, server_url
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.scim import services

UNAUTHENTICATED = {
    "schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"],
    "status": "401",
    "detail": "Send the workspace's SCIM token as 'Authorization: Bearer <token>'.",
}


@csrf_exempt
def endpoint(request: HttpRequest, path: str) -> HttpResponse:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    provider = services.token_authenticate(secret.strip()) if scheme.lower() == "bearer" else None
    if provider is None:
        headers = {"WWW-Authenticate": "Bearer", "Content-Type": "application/scim+json"}
        return JsonResponse(UNAUTHENTICATED, status=401, headers=headers, content_type=None)
    from agentsettings.workspaces.scim import protocol  # Large, and most servers never need it.

    return protocol.answer(request, provider, _base_url(request), path)


@never_cache
@page(get=Right.OWN, post=Right.OWN)
def token_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method != "POST":
        return render_dialog(request, "workspaces/scim_token_new.html", {})
    context = {"secret": services.token_issue(actor), "base_url": _base_url(request)}
    return render_dialog(request, "workspaces/scim_token_secret.html", context)


@page(get=Right.OWN, post=Right.OWN)
def turn_off(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method != "POST":
        return render_dialog(request, "workspaces/scim_turn_off.html", {})
    services.turn_off(actor)
    messages.success(request, "SCIM is off.")
    return redirect(actor.workspace.url("members"))


def _base_url(request: HttpRequest) -> str:
    return f"{server_url(request)}/scim/v2"
