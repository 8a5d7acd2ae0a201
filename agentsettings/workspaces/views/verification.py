from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agentsettings.web.rendering import server_url
from agentsettings.workspaces.mail import mail_verification_link
from agentsettings.workspaces.pages import signed_in_user
from agentsettings.workspaces.services.accounts import address_prove
from agentsettings.workspaces.views.entry import get_or_post


@login_required
@get_or_post
@rate_limit(action="verify_address")  # type: ignore[untyped-decorator]
def verify_address(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    if "proof" in request.GET:
        address_prove(user, request.GET["proof"])
    if user.email_verified:
        messages.success(request, f"{user} is verified.")
        return redirect("home")
    if request.method == "POST" and settings.EMAIL_URL:
        mail_verification_link.enqueue(user.pk, server_url(request))
        messages.success(request, f"A link is on its way to {user}.")
        return redirect("home")
    return render(request, "account/verify_address.html", {"sends_mail": bool(settings.EMAIL_URL)})
