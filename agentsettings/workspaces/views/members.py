from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import submitted
from agentsettings.web.rendering import (
    form_status,
    paginate,
    render_dialog,
    render_page,
)
from agentsettings.workspaces.access import Actor, Right, memberships
from agentsettings.workspaces.forms import RoleForm
from agentsettings.workspaces.pages import page
from agentsettings.workspaces.services import host_trust, members


@page(get=Right.READ)
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    rows = memberships().filter(content_object=actor.workspace).order_by("user__email")
    context = {
        "page": paginate(request, rows, per_page=50),
        "invitations": actor.workspace.invitations.usable().select_related("invited_by"),
        "domains": actor.workspace.open_domains.all(),
        "is_open_to_own_domain": actor.workspace.open_domains.filter(
            name=actor.user.domain
        ).exists(),
    }
    if actor.can_manage and actor.user.has_host_trust:
        context["other_holders"] = host_trust.holders().exclude(pk__in=rows.values("user"))
    return render_page(request, "workspaces/members.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def member_role(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    membership = members.membership_of(actor, user_id)
    form = RoleForm(submitted(request), initial={"role": membership.role})
    if form.is_valid():
        members.member_set_role(actor, user_id, form.cleaned_data["role"])
        messages.success(request, f"{membership.user} is now {form.cleaned_data['role']}.")
        return redirect(actor.workspace.url("members"))
    context = {"form": form, "member": membership.user}
    return render_dialog(request, "workspaces/member_role.html", context, status=form_status(form))


@page(get=Right.MANAGE, post=Right.MANAGE)
def member_trust(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    member = host_trust.candidate(actor, user_id)
    if request.method != "POST":
        return render_dialog(request, "workspaces/member_host_trust.html", {"member": member})
    trusted = "trusted" in request.POST
    host_trust.host_trust_set(actor, user_id, trusted=trusted)
    messages.success(request, f"{member} {'now' if trusted else 'no longer'} has host trust.")
    return redirect(actor.workspace.url("members"))


@page(get=Right.RUN, post=Right.RUN)
def member_remove(request: HttpRequest, actor: Actor, user_id: int) -> HttpResponse:
    membership = members.membership_of(actor, user_id)
    members.require_may_remove(actor, membership)
    if request.method != "POST":
        member = membership.user
        context = {"member": member, "standing_work": members.standing_work_of(actor, member)}
        return render_dialog(request, "workspaces/member_remove.html", context)
    members.member_remove(actor, user_id, take_over="take_over" in request.POST)
    messages.success(request, f"{membership.user} is no longer a member of {actor.workspace}.")
    return redirect("home" if membership.user == actor.user else actor.workspace.url("members"))
