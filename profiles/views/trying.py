"""“Try on a share of runs”: showing what a form would roll out, and then starting the rollout."""

import hashlib
import json
from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from agentsettings.web.diff import FieldDiff
from agentsettings.workspaces import above
from agentsettings.workspaces.access import Actor
from profiles.cleaning import revised
from profiles.forms.base import ProfileForm
from profiles.models import SETTINGS, Profile
from profiles.models.attachments import label_of
from profiles.selectors import chosen_people_ids, chosen_team_ids
from profiles.settings_diff import settings_diff


class ShareForm(forms.Form):
    percent = forms.IntegerField(
        label="Share of runs (%)",
        initial=20,
        min_value=1,
        max_value=99,
        help_text="The rest keep the present version. A person's sessions stay on one side.",
    )


@dataclass
class Trial:
    share: ShareForm
    changes: list[FieldDiff]
    in_the_way: list[str]
    """The labels of what the form also changes, and a rollout cannot."""
    fingerprint: str
    is_outdated: bool = False
    """The changes are no longer the ones that its person was shown."""
    has_started: bool = False

    @property
    def is_possible(self) -> bool:
        return bool(self.changes) and not self.in_the_way

    @property
    def status(self) -> int:
        if not self.is_possible or self.share.errors:
            return 422
        return 409 if self.is_outdated else 200


def try_out(actor: Actor, form: ProfileForm, sent: QueryDict) -> Trial:
    """Starts only when asked to, and only with the changes that were last shown."""
    saved, triable = form.profile, above.contents.triable_settings()
    before, after = saved.values(SETTINGS), revised(saved, form.values(), has_image=True)
    changed = {name: new for name, new in after.values(SETTINGS).items() if new != before[name]}
    changes = {name: new for name, new in changed.items() if name in triable}
    starts = sent["try"] == "start"
    trial = Trial(
        ShareForm(sent if starts or "percent" in sent else None),
        settings_diff(saved.values(changes), changes),
        [label_of(name) for name in changed if name not in triable] + _changed_attachments(form),
        hashlib.sha256(json.dumps([saved.version, changes], sort_keys=True).encode()).hexdigest(),
    )
    if starts and trial.is_possible:
        trial.is_outdated = sent.get("shown") != trial.fingerprint
        if trial.share.is_valid() and not trial.is_outdated:
            above.contents.start_rollout(actor, saved, changes, trial.share.cleaned_data["percent"])
            trial.has_started = True
    return trial


def started(request: HttpRequest, actor: Actor, profile: Profile) -> HttpResponse:
    messages.success(request, f"Started a rollout of “{profile}”.")
    return redirect(actor.workspace.url("profile_governor", profile.pk))


def _changed_attachments(form: ProfileForm) -> list[str]:
    attached, saved = form.attachments(), form.profile
    chosen = {
        "Chosen people": (attached.chosen_people, chosen_people_ids(saved)),
        "Chosen teams": (attached.chosen_teams, chosen_team_ids(saved)),
    }
    labels = [name for name, (new, old) in chosen.items() if new is not None and sorted(new) != old]
    return [*labels, "Avatar image"] if attached.image else labels
