"""The Members page: roles, host trust, invitations and open domains."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from agentsettings.web.edits import merged
from agentsettings.web.forms import submitted
from agentsettings.web.rendering import (
    absolute_url,
    form_status,
    paginate,
    render_dialog,
    render_page,
)
from agentsettings.workspaces.above import Change, Holding
from agentsettings.workspaces.access import (
    Actor,
    Right,
    members_of,
    membership_of,
    memberships,
    teams_of,
)
from agentsettings.workspaces.forms import InvitationForm, RoleForm
from agentsettings.workspaces.mail import mail_invitations
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import domains, invitations, members
from agentsettings.workspaces.services.holdings import holdings, lost_as
from agentsettings.workspaces.services.service_tokens import seen_by


@page(get=Right.READ)
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = memberships().filter(content_object=actor.workspace).order_by("user__email")
    rows = rows.prefetch_related(Prefetch("user__teams", actor.workspace.teams.all()))
    context = {
        "page": paginate(request, rows, per_page=50),
        "invitations": invitations.open_invitations(actor.workspace),
        "has_one_owner": members.has_one_owner(actor.workspace),
        "domains": actor.workspace.open_domains.all(),
        "is_open_to_own_domain": actor.workspace.open_domains.filter(
            name=actor.user.domain
        ).exists(),
    }
    if actor.can_manage and actor.user.has_host_trust:
        context["other_holders"] = members.holders().exclude(pk__in=rows.values("user"))
    if actor.can_manage:
        context |= _provisioning(actor)
    return render_page(request, "workspaces/members.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE, edits=True)
def member_role(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    membership = membership_of(actor, user_id)
    form = RoleForm(submitted(request), actor=actor, initial={"role": membership.role})
    if merged(request, form).is_valid():
        members.member_set_role(actor, user_id, form.cleaned_data["role"], **_ticked(request))
        messages.success(request, f"{membership.user} is now {form.cleaned_data['role']}.")
        return redirect(actor.workspace.url("members"))
    change = Change(actor, membership.user)
    lower = {Role.OWNER: [Role.ADMIN, Role.MEMBER], Role.ADMIN: [Role.MEMBER], Role.MEMBER: []}
    losses = {role: lost_as(role, change) for role in lower[membership.role]}
    context = _consequences(actor, membership.user, losses.get(Role.MEMBER, []))
    context |= {"form": form, "losses": losses}
    return render_dialog(request, "workspaces/member_role.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def member_trust(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    member = members.host_trust_candidate(actor, user_id)
    if request.method != "POST":
        context = {"member": member, "is_last_holder": list(members.holders()) == [member]}
        return render_dialog(request, "workspaces/member_host_trust.html", context)
    trusted = "trusted" in request.POST
    members.host_trust_set(actor, user_id, trusted=trusted)
    messages.success(request, f"{member} {'now' if trusted else 'no longer'} has host trust.")
    return redirect(actor.workspace.url("members"))


@page(get=Right.RUN, post=Right.RUN)
def member_remove(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    membership = membership_of(actor, user_id)
    members.require_may_remove(actor, membership)
    if request.method != "POST":
        context = _consequences(actor, membership.user, holdings(Change(actor, membership.user)))
        return render_dialog(request, "workspaces/member_remove.html", context)
    members.member_remove(actor, user_id, **_ticked(request))
    messages.success(request, f"{membership.user} is no longer a member of {actor.workspace}.")
    return redirect("home" if membership.user == actor.user else actor.workspace.url("members"))


@never_cache
@page(get=Right.MANAGE, post=Right.MANAGE)
def invitation_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = InvitationForm(submitted(request), actor=actor)
    if not form.is_valid():
        template = "workspaces/invitation_new.html"
        return render_dialog(request, template, {"form": form}, status=form_status(form))
    role, pasted = form.cleaned_data["role"], form.cleaned_data["emails"]
    if not pasted.addresses:
        link = _invitation_link(request, invitations.invitation_create(actor, role=role))
        return render_dialog(request, "workspaces/invitation_link.html", {"link": link})

    batch = invitations.invitations_create(actor, role=role, emails=pasted.addresses)
    links = {email: _invitation_link(request, secret) for email, secret in batch.secrets.items()}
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


def _provisioning(actor: Actor) -> dict[str, Any]:
    listed = actor.workspace.scim_users.filter(active=True)
    absent = listed.exclude(user__in=members_of(actor.workspace))
    count = absent.count()
    first = [row.email or row.user_name for row in absent[:50]]
    return {
        "provisioned": listed.count(),
        "yet_to_join": count and {"count": count, "first": first},
    }


def _consequences(actor: Actor, member: User, ending: list[Holding]) -> dict[str, Any]:
    return {
        "member": member,
        "ending": ending,
        "seen": list(seen_by(actor, member)),
        "teams": teams_of(member, actor.workspace),
        "may_take_over": member != actor.user and any(each.take_over for each in ending),
        "trust_ends": members.host_trust_ends_with_role(actor, member),
    }


def _ticked(request: HttpRequest) -> dict[str, bool]:
    return {name: name in request.POST for name in ("take_over", "keep_trust")}


def _invitation_link(request: HttpRequest, secret: str) -> str:
    return absolute_url(request, reverse("join", args=[secret]))
