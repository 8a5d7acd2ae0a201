from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agentsettings.errors import Forbidden, NotFound
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services import identities
from agentsettings.workspaces.views.entry import enter, get_or_post, sign_in


@never_cache
@get_or_post
@rate_limit(action="sso")  # type: ignore[untyped-decorator]
def start(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from agentsettings.workspaces import oidc

    if request.method != "POST":
        if request.user.is_authenticated and not request.user.uses_sso:
            return render(request, "account/sso_link.html")
        return redirect("home")
    errand = {
        "link": request.user.pk if "link" in request.POST else None,
        "invitation": request.POST.get("invitation"),
        "next": request.POST.get("next"),
    }
    url = oidc.authorization_url(request, errand)
    # Not a redirect: browsers hold each hop after a form to the policy's `form-action 'self'`.
    response = render(request, "account/sso_leaving.html", {"url": url})
    response["Refresh"] = f"0; url={url}"
    return response


@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from agentsettings.workspaces import oidc

    identity, errand = oidc.returning(request)
    if errand["invitation"]:
        return enter(request, identities.identity_accept_invitation(identity, errand["invitation"]))
    if errand["link"]:
        if request.user.pk != errand["link"]:
            raise Forbidden("Sign in again to link your account.")
        user = signed_in_user(request)
        identities.identity_link(identity, user)
    else:
        user = identities.identity_sign_in(identity)
    sign_in(request, user)
    if errand["link"]:
        messages.success(request, f"From now on, you sign in with {settings.OIDC_NAME}.")
    is_ours = url_has_allowed_host_and_scheme(errand["next"], allowed_hosts=None)
    return HttpResponseRedirect(errand["next"]) if is_ours else redirect("home")


def _require_provider() -> None:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up on this server.")
