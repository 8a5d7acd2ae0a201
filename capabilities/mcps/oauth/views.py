"""The browser's way to a provider and back.

Each server has its own address to come back to. So one provider cannot pass off another's answer
as its own, even if neither sends `iss`.
"""

import time
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agentsettings.common.errors import Conflict
from agentsettings.web.rendering import absolute_url
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from capabilities.mcps.oauth import protocol, services
from capabilities.mcps.oauth.protocol import Attempt
from capabilities.mcps.oauth.web import SignInError, parsed

ATTEMPTS = "mcp_sign_ins"
ATTEMPTS_KEPT = 5
ATTEMPT_SECONDS = 15 * 60


@page(post=Right.RUN)
def start(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    back = _back(request, actor, name)
    redirect_uri, document = _addresses(request, actor.workspace.slug, name)
    try:
        attempt, url = services.sign_in_begin(
            actor, name, redirect_uri=redirect_uri, document=document
        )
    except (SignInError, Conflict) as error:
        messages.error(request, str(error))
        return redirect(back)
    mine = {
        "key": [attempt.state, actor.workspace.url("mcp", name), actor.user.pk],
        "until": time.time() + ATTEMPT_SECONDS,
        "sealed": attempt.sealed(),
        "back": back,
    }
    request.session[ATTEMPTS] = [*_attempts(request), mine][-ATTEMPTS_KEPT:]
    # Not a redirect: after a form, the CSP's `form-action 'self'` would block one to the provider.
    response = render(request, "account/sso_leaving.html", {"url": url, "sso": parsed(url).host})
    response["Refresh"] = f"0; url={url}"
    return response


@never_cache
@page(get=Right.RUN)
def callback(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    key = [request.GET.get("state"), actor.workspace.url("mcp", name), actor.user.pk]
    attempts = _attempts(request)
    if (mine := next((each for each in attempts if each["key"] == key), None)) is None:
        messages.error(request, "That sign-in is over, or began in another browser. Start again.")
        return redirect(actor.workspace.url("connections"))
    request.session[ATTEMPTS] = [each for each in attempts if each is not mine]
    request.session.save()  # Now, since a provider may revoke a code's tokens if it sees it twice.
    try:
        attempt = Attempt.opened(mine["sealed"])
        server = services.sign_in_finish(actor, name, attempt, request.GET.dict())
    except (SignInError, Conflict) as error:
        messages.error(request, str(error))
        return redirect(mine["back"])
    if actor.can_manage and not server.connected_at:
        messages.success(request, f"Signed in to “{server}”. Press Connect to record its tools.")
        return redirect(actor.workspace.url("mcp", server.name))
    messages.success(request, f"Signed in to “{server}”.")
    return redirect(mine["back"])


@page(post=Right.RUN)
def sign_out(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    if services.sign_out(actor, name):
        messages.success(request, "Signed out. The provider has revoked the tokens.")
    else:
        messages.warning(
            request,
            "Signed out, and the tokens are deleted here. The provider did not confirm that it "
            "revoked them, so remove Agent Settings from your account there.",
        )
    return redirect(_back(request, actor, name))


@require_safe
def client_document(request: HttpRequest, workspace: str, name: str) -> HttpResponse:
    """Providers fetch it. It looks nothing up, so it does not tell which servers exist."""
    redirect_uri, document = _addresses(request, workspace, name)
    return JsonResponse({"client_id": document} | protocol.client_metadata(redirect_uri))


def _addresses(request: HttpRequest, workspace: str, name: str) -> list[str]:
    routes = ("mcp_signed_in", "mcp_client_document")
    return [absolute_url(request, reverse(route, args=[workspace, name])) for route in routes]


def _attempts(request: HttpRequest) -> list[dict[str, Any]]:
    return [each for each in request.session.get(ATTEMPTS, []) if each["until"] > time.time()]


def _back(request: HttpRequest, actor: Actor, name: str) -> str:
    if request.GET.get("from") == "connections":
        return actor.workspace.url("connections")
    return actor.workspace.url("mcp", name)
