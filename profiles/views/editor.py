"""The advanced editor's Form, Prompt and Raw views."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from agentsettings.common.errors import NotFound
from agentsettings.web.rendering import render_page
from agentsettings.workspaces.access import Actor, Right, workspaces_of
from agentsettings.workspaces.pages import page, signed_in_user
from profiles.choices import AVATAR_ICONS
from profiles.forms.advanced import AdvancedForm, RestoreForm
from profiles.forms.prompt import PromptForm
from profiles.forms.raw import RawForm
from profiles.models import VERSIONED, Avatar, Profile
from profiles.selectors import get_profile, get_version
from profiles.services.editing import require_own
from profiles.views.saving import Editing, edit


@page(get=Right.READ, post=Right.MANAGE)
def form_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    editing = edit(request, actor, AdvancedForm, get_profile(actor, pk=profile_id))
    return _respond(request, actor, editing, "profile_editor", {})


@page(get=Right.READ, post=Right.MANAGE)
def prompt_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    editing = edit(request, actor, PromptForm, get_profile(actor, pk=profile_id))
    return _respond(request, actor, editing, "profile_prompt", {})


@page(get=Right.READ, post=Right.MANAGE)
def raw_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    editing = edit(request, actor, RawForm, get_profile(actor, pk=profile_id))
    return _respond(request, actor, editing, "profile_raw", {})


@page(get=Right.MANAGE, post=Right.MANAGE)
def restore(request: HttpRequest, actor: Actor, profile_id: int, number: int) -> HttpResponse:
    """The Form, filled from an old version. Saving it adds a version; history is never rewound."""
    profile = get_profile(actor, pk=profile_id)
    require_own(profile)
    version = get_version(profile, number)
    # A setting newer than the snapshot had its default then.
    runbook = {name: version.snapshot.get(name, getattr(Profile(), name)) for name in VERSIONED}
    note = f"Restored from v{number}"
    editing = edit(request, actor, RestoreForm, profile, edits=runbook, note=note)
    return _respond(request, actor, editing, "profile_editor", {"restoring": version})


@cache_control(private=True, max_age=24 * 60 * 60)
@page(get=Right.READ)
def avatar(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    if stored := Avatar.objects.filter(profile=get_profile(actor, pk=profile_id)).first():
        return HttpResponse(bytes(stored.png), content_type="image/png")
    raise NotFound("This profile has no image.")


@login_required
@require_safe
def shortcut(request: HttpRequest, profile_id: int) -> HttpResponse:
    mine = Profile.objects.filter(workspace__in=workspaces_of(signed_in_user(request)))
    if profile := mine.filter(pk=profile_id).first():
        return redirect(profile.workspace.url("profile_editor", profile_id))
    raise NotFound("There is no such profile in your workspaces.")


def _respond(
    request: HttpRequest, actor: Actor, editing: Editing, view: str, extra: dict[str, Any]
) -> HttpResponse:
    if editing.saved:
        return redirect(actor.workspace.url(view, editing.saved.pk))
    context = editing.context() | {"view": view, "avatar_icons": AVATAR_ICONS} | extra
    template = "profiles/editor.html"
    return render_page(
        request, template, context, partials=["profile-detail"], status=editing.status
    )
