"""The advanced editor's Form view, and the forms built on it."""

from typing import Any

from django import forms

from agentsettings.web.forms import AutonomyField, ProseField, WordsField
from agentsettings.workspaces.access import members_of
from profiles.choices import AvatarKind, NativeTool
from profiles.forms.avatars import AvatarField
from profiles.forms.base import checkboxes, control, described, laid_out
from profiles.forms.detail import DetailForm
from profiles.forms.prompt import PROMPT_SECTIONS, PromptForm
from profiles.forms.raw import RawForm
from profiles.forms.sections import RunFileControls, ScriptControls, VisualVerifyControls
from profiles.models import Profile
from profiles.models.fields import Section
from profiles.selectors import chosen_people_ids, chosen_team_ids
from profiles.services.editing import Attachments


class NamesOrAllField(WordsField):
    """Shows null as *, which keeps "all" apart from the empty list."""

    def prepare_value(self, value: Any) -> Any:
        return "*" if value is None else super().prepare_value(value)


class CommonControls(RunFileControls, DetailForm):
    """What the Form view and Restore share."""

    sections = laid_out(
        Section.IDENTITY, Section.APPEARANCE, Section.ENGINE, Section.MODEL_SELECTION,
        Section.PROMPT, Section.SKILLS, Section.MEMORY, Section.AUTONOMY, Section.DELEGATION,
        Section.RUN_FILES, Section.LIMITS, Section.PEOPLE,
    )  # fmt: skip

    avatar_value = control("avatar_value", widget=forms.TextInput({"list": "avatar-icons"}))
    # hx-preserve keeps the chosen file when the form comes back with errors.
    avatar_image = AvatarField(widget=forms.FileInput({"accept": "image/*", "hx-preserve": True}))
    max_turns = control("max_turns", widget=forms.NumberInput({"placeholder": "500"}))
    candidate_models = checkboxes((), **described("candidate_models"))
    instructions = ProseField(**described("instructions"), rows=10)
    native_tools = checkboxes(NativeTool, **described("native_tools"))
    visible_skills = NamesOrAllField(**described("visible_skills"))
    allowed_callers = NamesOrAllField(**described("allowed_callers"))
    autonomy_level = AutonomyField(
        inherits=True,
        label="Autonomy",
        help_text="Observe denies every write. Supervised asks before each. Trusted asks before "
        "destructive and scaffold calls. Autonomous asks only before deploys. "
        + described("autonomy_level")["help_text"],
    )
    teams = forms.TypedMultipleChoiceField(
        label="Chosen teams", coerce=int, required=False, widget=forms.CheckboxSelectMultiple
    )
    runners = forms.TypedMultipleChoiceField(
        label="Chosen people",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Owners and admins must be chosen too.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The service checks the candidates instead, because this save may also change the agent.
        self.fields["candidate_models"].valid_value = bool  # type: ignore[attr-defined]
        people = [(person.pk, person.label) for person in members_of(self.profile.workspace)]
        self.fields["runners"].choices = people  # type: ignore[attr-defined]
        teams = self.profile.workspace.teams.values_list("pk", "name")
        self.fields["teams"].choices = teams  # type: ignore[attr-defined]

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        self.fields["candidate_models"].widget.choices = [
            (entry.model_id, str(entry))
            for entry in self.catalog.entries(self["default_agent"].value())
            if not entry.retired or entry.model_id in self.draft.candidate_models
        ]
        return super().layout()

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        chosen = {"runners": chosen_people_ids(draft), "teams": chosen_team_ids(draft)}
        return super().controls_for(draft) | chosen

    def values(self) -> dict[str, Any]:
        values = super().values()
        if self.cleaned_data["avatar_image"]:
            values["avatar_kind"] = AvatarKind.IMAGE.value
        return values

    def attachments(self) -> Attachments:
        return Attachments(
            self.cleaned_data["avatar_image"],
            self.cleaned_data["runners"],
            chosen_teams=self.cleaned_data["teams"],
        )


class AdvancedForm(VisualVerifyControls, ScriptControls, CommonControls):
    sections = CommonControls.sections | ScriptControls.sections | VisualVerifyControls.sections


class RestoreForm(PromptForm, RawForm, CommonControls):
    """A restore also changes the other views' settings, and a form shows all that it changes."""

    sections = CommonControls.sections | laid_out(*PROMPT_SECTIONS) | RawForm.sections
