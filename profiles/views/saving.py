"""Submitting any profile form: a save, errors, a conflict, or a question about widening."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from agentsettings.web.edits import merged
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.pages import taking_turn
from profiles.access.asking import WidensAccess
from profiles.forms.base import ProfileForm
from profiles.models import Profile
from profiles.selectors import get_profile
from profiles.services.editing import profile_create, profile_update
from profiles.services.warnings import warnings_for
from profiles.views.previews import preview_context


@dataclass
class Editing:
    form: ProfileForm
    saved: Profile | None = None
    question: WidensAccess | None = None

    @property
    def status(self) -> int:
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
    with taking_turn(request, actor):
        if profile.pk and request.method == "POST":
            profile = get_profile(actor, pk=profile.pk)  # Someone may have saved just before.
        form = form_class(profile, submitted(request), request.FILES or None, edits=edits)
        if profile.pk:
            merged(request, form, saved=form.controls_for(profile), by_key=True)
        if form.is_valid():
            try:
                with errors_beside_fields(form):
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
