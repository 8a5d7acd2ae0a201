"""The advanced Form's controls for a run's files, and for what a follow-up starts with."""

from typing import Any

from django import forms

from profiles.choices import FileRoot, RootAccess
from profiles.forms.base import control
from profiles.forms.detail import DetailForm
from profiles.models import Profile

ROOT_CONTROLS = {f"{root}_root": root for root in FileRoot.values}
PLAIN = ["initial_context", "presentation", "output_artifact"]
RUN_FILE_SETTINGS = ["file_roots", *PLAIN]
RUN_FILE_CONTROLS = [*ROOT_CONTROLS, *PLAIN]


def _root(purpose: str) -> forms.ChoiceField:
    return forms.ChoiceField(choices=RootAccess, help_text=purpose)


class RunFileControls(DetailForm):
    output_root = _root("The answer, and other things to hand over.")
    scratch_root = _root("Drafts and working notes.")
    plan_root = _root("Plans, which the run's children can read.")
    summaries_root = _root("Findings shared between a run and its children.")
    persist_root = _root("Kept for the run's follow-ups.")
    initial_context = control("initial_context")
    presentation = control("presentation")
    output_artifact = control("output_artifact")

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        roots = {name: draft.file_roots[root] for name, root in ROOT_CONTROLS.items()}
        return super().controls_for(draft) | roots

    def values(self) -> dict[str, Any]:
        roots = {root: self.cleaned_data[name] for name, root in ROOT_CONTROLS.items()}
        return super().values() | {"file_roots": roots}
