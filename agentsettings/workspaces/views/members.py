from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.edits import merged
from agentsettings.web.forms import submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    render_dialog,
    render_page,
)
from agentsettings.workspaces.access import Actor, Right, membership_of, memberships
from agentsettings.workspaces.forms import RoleForm
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import host_trust, invitations, members
from agentsettings.workspaces.services.holdings import Change, Holding, holdings, lost_as


@page(get=Right.READ)
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = memberships().filter(content_object=actor.workspace).order_by("user__email")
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
        context["other_holders"] = host_trust.holders().exclude(pk__in=rows.values("user"))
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
    member = host_trust.candidate(actor, user_id)
    if request.method != "POST":
        context = {"member": member, "is_last_holder": list(host_trust.holders()) == [member]}
        return render_dialog(request, "workspaces/member_host_trust.html", context)
    trusted = "trusted" in request.POST
    host_trust.host_trust_set(actor, user_id, trusted=trusted)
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


def _consequences(actor: Actor, member: User, ending: list[Holding]) -> dict[str, Any]:
    return {
        "member": member,
        "ending": ending,
        "may_take_over": member != actor.user and any(each.take_over for each in ending),
        "trust_ends": host_trust.ends_with_role(actor, member),
    }


def _ticked(request: HttpRequest) -> dict[str, bool]:
    return {name: name in request.POST for name in ("take_over", "keep_trust")}
