"""The row menu's actions."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.rendering import render_dialog
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from profiles.built_ins import BUILT_INS
from profiles.choices import ModelPolicy
from profiles.selectors import get_profile
from profiles.services.editing import profile_customise, profile_duplicate, profile_update
from profiles.services.lifecycle import profile_blockers, profile_delete, profile_promote
from profiles.views.board import board_url


@page(post=Right.MANAGE)
def duplicate(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    copy = profile_duplicate(actor, get_profile(actor, pk=profile_id))
    messages.success(request, f"Created “{copy}”.")
    return redirect(board_url(request, actor, copy))


@page(post=Right.MANAGE)
def customise(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    own = profile_customise(actor, get_profile(actor, pk=profile_id))
    messages.success(
        request, f"“{own}” is now yours to edit. Deleting it brings the built-in back."
    )
    return redirect(actor.workspace.url("profile_editor", own.pk))


@page(post=Right.MANAGE)
def accept_auto(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    values = {"model_policy": ModelPolicy.AUTO.value, "unmapped_model": ""}
    profile = profile_update(actor, get_profile(actor, pk=profile_id), values)
    messages.success(request, f"“{profile}” now leaves its model to Auto.")
    return redirect(board_url(request, actor, profile))


@page(post=Right.MANAGE)
def promote(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = profile_promote(actor, get_profile(actor, pk=profile_id))
    messages.success(request, f"“{profile}” is now the workspace default.")
    return redirect(board_url(request, actor, profile))


@page(get=Right.MANAGE, post=Right.MANAGE)
def delete(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    profile = get_profile(actor, pk=profile_id)
    if request.method == "POST":
        profile_delete(actor, profile)
        messages.success(request, f"Deleted “{profile}”.")
        return redirect(board_url(request, actor, None))
    context = {"subject": profile, "blockers": profile_blockers(profile)}
    if profile.slug in BUILT_INS:  # Its row stays, so nothing goes with it.
        comes_back = "The built-in profile of the same slug comes back in its place."
        context |= {"subject": profile.name, "consequence": comes_back}
    return render_dialog(request, "components/confirm_delete.html", context)
