"""The advanced editor's Form, Prompt, Raw and JSON views, and `edit`, which submits any of them.

A submission ends in a save, errors, a conflict with someone else's save, a question about widening
access, or a trial on a share of runs. A save goes on in `services/editing.py`.
"""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from agentsettings.common.errors import NotFound
from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_page
from agentsettings.workspaces.access import Actor, Right, workspaces_of
from agentsettings.workspaces.pages import page, signed_in_user, taking_turn
from profiles.access.asking import WidensAccess
from profiles.choices import AVATAR_ICONS
from profiles.forms.advanced import AdvancedForm, RestoreForm
from profiles.forms.avatars import drawn
from profiles.forms.base import ProfileForm
from profiles.forms.prompt import PromptForm
from profiles.forms.raw import RawForm, WholeForm
from profiles.models import VERSIONED, Avatar, Profile
from profiles.selectors import get_profile, get_version
from profiles.services.editing import profile_create, profile_update, require_own
from profiles.services.warnings import warnings_for
from profiles.views.previews import preview_context
from profiles.views.trying import Trial, started, try_out


@dataclass
class Editing:
    """How showing or submitting a form turned out."""

    form: ProfileForm
    saved: Profile | None = None
    question: WidensAccess | None = None
    trial: Trial | None = None

    @property
    def has_started_rollout(self) -> bool:
        return self.trial is not None and self.trial.has_started

    @property
    def offers_trial(self) -> bool:
        profile = self.form.profile
        can_run = profile.pk is not None and profile.enabled and not profile.unmapped_model
        return can_run and type(self.form) is not RawForm  # It shows nothing that can be tried.

    @property
    def status(self) -> int:
        if self.trial:
            return self.trial.status
        return 409 if self.question else form_status(self.form)

    def context(self) -> dict[str, Any]:
        """What `profiles/form.html` needs."""
        form, profile = self.form, self.form.profile
        return {
            "editing": self,
            "form": form,
            "form_kind": type(form).__name__,
            "profile": profile,
            "warnings": warnings_for(profile),
            **preview_context(form.draft, form.data),
        }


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


@page(get=Right.READ, post=Right.MANAGE)
def json_view(request: HttpRequest, actor: Actor, profile_id: int) -> HttpResponse:
    editing = edit(request, actor, WholeForm, get_profile(actor, pk=profile_id))
    return _respond(request, actor, editing, "profile_json", {})


@page(get=Right.MANAGE, post=Right.MANAGE)
def restore(request: HttpRequest, actor: Actor, profile_id: int, number: int) -> HttpResponse:
    """The Form, filled from an old version. Saving it adds a version; history is never rewound."""
    profile = get_profile(actor, pk=profile_id)
    require_own(profile)
    version = get_version(profile, number)
    # A setting that was added after this version gets its default.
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


def edit(
    request: HttpRequest,
    actor: Actor,
    form_class: type[ProfileForm],
    profile: Profile,
    *,
    edits: dict[str, Any] | None = None,
    note: str = "",
) -> Editing:
    """Shows the form, or on a POST tries to save it. `profile` is unsaved when it is new."""
    files = drawn(request, "avatar_image")
    with taking_turn(request, actor):
        if profile.pk and request.method == "POST":
            profile = get_profile(actor, pk=profile.pk)  # Someone may have saved just before.
        form = form_class(profile, submitted(request), files, edits=edits)
        if profile.pk:
            merged(request, form, saved=form.controls_for(profile), by_key=True)
        if form.is_valid():
            try:
                with errors_beside_fields(form, otherwise=form.catch_all):
                    if profile.pk and "try" in request.POST:
                        return Editing(form, trial=try_out(actor, form, request.POST))
                    return Editing(form, saved=_save(request, actor, form, note))
            except WidensAccess as question:  # Asked in the form, beside the impact preview.
                return Editing(form, question=question)
    return Editing(form)


def _save(request: HttpRequest, actor: Actor, form: ProfileForm, note: str) -> Profile:
    before, attachments = form.profile, form.attachments()
    if before.pk is None:
        profile = profile_create(actor, form.values(), attachments=attachments)
        messages.success(request, f"Created “{profile}”.")
        return profile
    profile = profile_update(actor, before, form.values(), attachments=attachments, note=note)
    if profile.revision == before.revision:
        messages.info(request, "No changes to save.")
    elif profile.version == before.version:
        messages.success(request, f"Saved “{profile}”.")
    else:
        messages.success(request, f"Saved “{profile}” as version {profile.version}.")
    return profile


def _respond(
    request: HttpRequest, actor: Actor, editing: Editing, view: str, extra: dict[str, Any]
) -> HttpResponse:
    if editing.has_started_rollout:
        return started(request, actor, editing.form.profile)
    if editing.saved:
        return redirect(actor.workspace.url(view, editing.saved.pk))
    context = editing.context() | {"view": view, "avatar_icons": AVATAR_ICONS} | extra
    template = "profiles/editor.html"
    return render_page(
        request, template, context, partials=["profile-detail"], status=editing.status
    )
