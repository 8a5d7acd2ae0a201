"""Submitting any profile form: a save, errors, a conflict, or a question about widening."""

from dataclasses import dataclass, field
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from agentsettings.web.diff import FieldDiff, diff
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.workspaces.access import Actor
from profiles.access.asking import WidensAccess
from profiles.errors import StaleRevision
from profiles.forms.base import ProfileForm
from profiles.models import Profile
from profiles.save_warnings import warnings_for
from profiles.services.editing import profile_create, profile_update
from profiles.views.preview import preview_context


@dataclass
class Editing:
    form: ProfileForm
    saved: Profile | None = None
    question: WidensAccess | None = None
    is_stale: bool = False
    their_changes: list[FieldDiff] = field(default_factory=list)

    @property
    def status(self) -> int:
        if self.is_stale or self.question:
            return 409
        return 422 if self.form.errors else 200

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
    form = form_class(profile, submitted(request), request.FILES or None, edits=edits)
    if form.is_valid():
        try:
            with errors_beside_fields(form):
                return Editing(form, saved=_save(request, actor, form, note))
        except WidensAccess as question:  # Asked in the form, beside the impact preview.
            return Editing(form, question=question)
        except StaleRevision as stale:
            return _rebase(form, stale.current)
    return Editing(form)


def _save(request: HttpRequest, actor: Actor, form: ProfileForm, note: str) -> Profile:
    before = form.profile
    if before.pk is None:
        profile = profile_create(actor, form.values(), attachments=form.attachments())
        messages.success(request, f"Created “{profile}”.")
        return profile
    profile = profile_update(
        actor,
        before,
        form.values(),
        revision=form.cleaned_data["revision"],
        attachments=form.attachments(),
        note=note,
    )
    if profile.revision == before.revision:
        messages.info(request, "No changes to save.")
    elif profile.version == before.version:
        messages.success(request, f"Saved “{profile}”.")
    else:
        messages.success(request, f"Saved “{profile}” as version {profile.version}.")
    return profile


def _rebase(form: ProfileForm, current: Profile) -> Editing:
    """The form again, on top of the other person's save, keeping only what this one edited."""
    typed = form.values()
    theirs = form.moved_from_baseline(current.values(form.shown))
    rebased = type(form)(current, edits=form.moved_from_baseline(typed))
    their_changes = diff({name: typed[name] for name in theirs}, theirs)
    return Editing(rebased, is_stale=True, their_changes=their_changes)
