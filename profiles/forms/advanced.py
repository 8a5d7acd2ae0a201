"""The advanced editor's Form view, and the forms built on it."""

from typing import Any

from django import forms

from agentsettings.web.forms import AutonomyField, ProseField, WordsField
from agentsettings.workspaces.access import members_of
from profiles.choices import AvatarKind, Effort, NativeTool, Theme
from profiles.forms.base import control, described
from profiles.forms.detail import MEMORY_CONTROLS, DetailForm, checkboxes
from profiles.forms.prompt import PromptControls
from profiles.forms.raw import RawForm
from profiles.forms.sections import (
    DELEGATION_CONTROLS,
    RUN_FILE_CONTROLS,
    RUN_FILE_SETTINGS,
    SKILL_CONTROLS,
    DelegationControls,
    RunFileControls,
    ScriptControls,
    VisibleSkillsField,
    VisualVerifyControls,
)
from profiles.models import Profile
from profiles.selectors import runner_ids
from profiles.services.editing import Attachments

LIMIT_CONTROLS = ["timeout_minutes", "max_tool_calls", "monthly_token_cap", "monthly_cost_cap_usd"]


class AllControls(RunFileControls, DelegationControls):
    shown = [
        *DetailForm.shown, "avatar_kind", "avatar_value", "reasoning_effort", "max_turns",
        "instructions", "native_tools", "pr_template", "allow_memory_create", "autonomy_level",
        "interactive_approvals", "require_review", "runnable_by", "candidate_models",
        "success_value_usd", "theme", *SKILL_CONTROLS, *LIMIT_CONTROLS,
        *DELEGATION_CONTROLS, *RUN_FILE_SETTINGS,
    ]  # fmt: skip
    sections = {
        "Identity": DetailForm.sections["Identity"],
        "Appearance": ["avatar_kind", "avatar_value", "avatar_image", "theme"],
        "Engine": [*DetailForm.sections["Engine"], "reasoning_effort", "max_turns"],
        "Model selection": ["candidate_models", "success_value_usd"],
        "Prompt and capabilities": [
            "persona", "instructions", "capability_allowlist", "native_tools", "pr_template",
        ],
        "Skills": SKILL_CONTROLS,
        "Memory policy": [*MEMORY_CONTROLS, "allow_memory_create"],
        "Autonomy and review": ["autonomy_level", "interactive_approvals", "require_review"],
        "Delegation": DELEGATION_CONTROLS,
        "Run files and context": RUN_FILE_CONTROLS,
        "Limits": LIMIT_CONTROLS,
        "Who may run it": ["runnable_by", "runners"],
    }  # fmt: skip

    avatar_kind = control("avatar_kind")
    avatar_value = control("avatar_value", widget=forms.TextInput({"list": "avatar-icons"}))
    avatar_image = forms.FileField(
        required=False,
        # hx-preserve keeps the chosen file when the form comes back with errors.
        widget=forms.FileInput({"accept": "image/*", "hx-preserve": True}),
        help_text="PNG, JPEG, WebP or GIF, up to 5 MB. It is cropped to a square.",
    )
    theme = control("theme", choices=[("", "None"), *Theme.choices])
    reasoning_effort = control("reasoning_effort", choices=[("", "Inherit"), *Effort.choices])
    max_turns = control("max_turns", widget=forms.NumberInput({"placeholder": "500"}))
    candidate_models = checkboxes((), **described("candidate_models"))
    success_value_usd = control("success_value_usd")
    instructions = ProseField(**described("instructions"), rows=10)
    native_tools = checkboxes(NativeTool, **described("native_tools"))
    pr_template = ProseField(**described("pr_template"))
    visible_skills = VisibleSkillsField(**described("visible_skills"))
    denied_skills = WordsField(**described("denied_skills"))
    skill_chars_per_call = control("skill_chars_per_call")
    skill_chars_per_run = control("skill_chars_per_run")
    allow_memory_create = control("allow_memory_create")
    autonomy_level = AutonomyField(
        inherits=True,
        label="Autonomy",
        help_text="Observe denies every write. Supervised asks before each. Trusted asks before "
        "destructive and scaffold calls. Autonomous asks only before deploys. "
        + described("autonomy_level")["help_text"],
    )
    interactive_approvals = control("interactive_approvals")
    require_review = control("require_review")
    timeout_minutes = control("timeout_minutes")
    max_tool_calls = control("max_tool_calls")
    monthly_token_cap = control("monthly_token_cap")
    monthly_cost_cap_usd = control("monthly_cost_cap_usd")
    runnable_by = control("runnable_by")
    runners = forms.TypedMultipleChoiceField(
        label="Chosen people",
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Owners and admins must be chosen too.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The service judges them, by the agent that this very save may change.
        self.fields["candidate_models"].valid_value = bool  # type: ignore[attr-defined]
        people = [(person.pk, person.label) for person in members_of(self.profile.workspace)]
        self.fields["runners"].choices = people  # type: ignore[attr-defined]

    def layout(self) -> list[tuple[str, list[forms.BoundField]]]:
        self.fields["candidate_models"].widget.choices = [
            (entry.model_id, str(entry))
            for entry in self.catalog.entries(self["default_agent"].value())
            if not entry.retired or entry.model_id in self.draft.candidate_models
        ]
        return super().layout()

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return super().controls_for(draft) | {"runners": runner_ids(draft)}

    def values(self) -> dict[str, Any]:
        values = super().values()
        if set(values["candidate_models"]) == set(self.draft.candidate_models):
            values["candidate_models"] = self.draft.candidate_models  # Ticks have no order.
        if self.cleaned_data["avatar_image"]:
            values["avatar_kind"] = AvatarKind.IMAGE.value
        return values

    def attachments(self) -> Attachments:
        upload = self.cleaned_data["avatar_image"]
        return Attachments(upload.read() if upload else None, self.cleaned_data["runners"])


class AdvancedForm(VisualVerifyControls, ScriptControls, AllControls):
    shown = [*AllControls.shown, *ScriptControls.shown, *VisualVerifyControls.shown]
    sections = AllControls.sections | ScriptControls.sections | VisualVerifyControls.sections


class RestoreForm(PromptControls, RawForm, AllControls):
    """A restore also changes the other views' fields, and a form shows all that it changes."""

    shown = [*AllControls.shown, *PromptControls.shown, *RawForm.shown]
    sections = AllControls.sections | PromptControls.sections | RawForm.sections
