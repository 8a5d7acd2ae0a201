"""Letting people in: by invitation, or by their email domain."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from agentsettings.web.forms import submitted
from agentsettings.web.rendering import absolute_url, form_status, render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.forms import InvitationForm
from agentsettings.workspaces.mail import mail_invitations
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import domains, invitations


@never_cache
@page(get=Right.MANAGE, post=Right.MANAGE)
def invitation_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = InvitationForm(submitted(request), actor=actor)
    if not form.is_valid():
        template = "workspaces/invitation_new.html"
        return render_dialog(request, template, {"form": form}, status=form_status(form))
    role, pasted = form.cleaned_data["role"], form.cleaned_data["emails"]
    if not pasted.addresses:
        link = _link(request, invitations.invitation_create(actor, role=role))
        return render_dialog(request, "workspaces/invitation_link.html", {"link": link})

    batch = invitations.invitations_create(actor, role=role, emails=pasted.addresses)
    links = {email: _link(request, secret) for email, secret in batch.secrets.items()}
    mailed = mail_invitations(actor, role, links) if settings.EMAIL_URL and links else set()
    invitations.invitations_mark_mailed(batch.secrets[email] for email in mailed)
    unsent = {email: link for email, link in links.items() if email not in mailed}
    context = {
        "count": len(links),
        "mailed": sorted(mailed),
        "unsent": list(unsent.items()),
        "listing": "\n".join(f"{email} {link}" for email, link in unsent.items()),
        "sends_mail": bool(settings.EMAIL_URL),
        "skipped": [*batch.skipped.items(), *((text, "No address") for text in pasted.ignored)],
    }
    return render_dialog(request, "workspaces/invitation_batch.html", context)


@page(post=Right.MANAGE)
def invitation_revoke(request: HttpRequest, actor: Actor, invitation_id: int) -> HttpResponse:
    invitations.invitation_revoke(actor, invitation_id)
    messages.success(request, "Invitation revoked.")
    return redirect(actor.workspace.url("members"))


@page(get=Right.OWN, post=Right.OWN)
def domain_open(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method != "POST":
        return render_dialog(request, "workspaces/domain_open.html", {})
    domains.domain_open(actor)
    messages.success(request, f"Anyone at {actor.user.domain} can now join.")
    return redirect(actor.workspace.url("members"))


@page(post=Right.OWN)
def domain_close(request: HttpRequest, actor: Actor, domain_id: int) -> HttpResponse:
    domains.domain_close(actor, domain_id)
    messages.success(request, "Closed. Those who have joined stay.")
    return redirect(actor.workspace.url("members"))


def _link(request: HttpRequest, secret: str) -> str:
    return absolute_url(request, reverse("join", args=[secret]))
