"""The advanced Form's controls for settings that need more than one plain field."""

from typing import Any

from django import forms

from agentsettings.common.validation import require_schema
from agentsettings.web.forms import WordsField, errors_beside_fields
from capabilities.models import Script
from profiles.choices import FileRoot, RootAccess
from profiles.forms.base import ProfileForm, control, described
from profiles.forms.detail import DetailForm
from profiles.models import Profile
from profiles.policy.skills import EVERY_SKILL
from profiles.schemas import VISUAL_VERIFY_SETTINGS
from profiles.visual_checks import DEFAULTS, VISUAL_VERIFY, with_defaults

SKILL_CONTROLS = ["visible_skills", "denied_skills", "skill_chars_per_call", "skill_chars_per_run"]

ROOT_CONTROLS = {f"{root}_root": root for root in FileRoot.values}
PLAIN = ["initial_context", "presentation", "output_artifact"]
RUN_FILE_SETTINGS = ["file_roots", *PLAIN]
RUN_FILE_CONTROLS = [*ROOT_CONTROLS, *PLAIN]

ANY_CALLER = "*"
DELEGATION_CONTROLS = [
    "can_delegate", "max_concurrent_children", "max_children_per_run", "result_budget",
    "allow_as_subagent", "subagent_only", "allowed_callers",
]  # fmt: skip


def script_names(profile: Profile) -> list[str]:
    scripts = Script.objects.filter(workspace=profile.workspace).order_by("name")
    return list(scripts.values_list("name", flat=True))


class ScriptControls(ProfileForm):
    shown = ["script_allowlist"]
    sections = {"Scripts": ["script_scope", "chosen_scripts"]}

    script_scope = forms.ChoiceField(
        label="Script allowlist",
        choices=[("all", "Every script"), ("chosen", "Only chosen scripts")],
        required=False,
        help_text="What script.run may start. A run also needs each script's tier.",
    )
    chosen_scripts = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, no script runs.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        known = script_names(self.profile)
        # Offered too, or saving the form would drop them without a word.
        missing = [name for name in self.draft.script_allowlist or () if name not in known]
        self.fields["chosen_scripts"].choices = [  # type: ignore[attr-defined]
            *((name, name) for name in known),
            *((name, f"{name} (no such script)") for name in missing),
        ]

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        scope = "all" if draft.script_allowlist is None else "chosen"
        controls = {"script_scope": scope, "chosen_scripts": draft.script_allowlist or []}
        return super().controls_for(draft) | controls

    def values(self) -> dict[str, Any]:
        scope, ticked = self.cleaned_data["script_scope"], self.cleaned_data["chosen_scripts"]
        saved = self.draft.script_allowlist
        if scope == "all":
            allowlist = None
        elif not scope or (saved is not None and set(ticked) == set(saved)):
            allowlist = saved  # Ticks have no order.
        else:
            allowlist = ticked
        return super().values() | {"script_allowlist": allowlist}


class VisibleSkillsField(WordsField):
    """Shows null as *, which keeps "all" apart from the empty list."""

    def prepare_value(self, value: Any) -> Any:
        return EVERY_SKILL if value is None else super().prepare_value(value)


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


class CallersField(WordsField):
    """Shows null as *, which keeps "any" apart from the empty list."""

    def prepare_value(self, value: Any) -> Any:
        return ANY_CALLER if value is None else super().prepare_value(value)


class DelegationControls(DetailForm):
    can_delegate = control("can_delegate")
    result_budget = control("result_budget")
    max_concurrent_children = control("max_concurrent_children")
    max_children_per_run = control("max_children_per_run")
    allow_as_subagent = control("allow_as_subagent")
    subagent_only = control("subagent_only")
    allowed_callers = CallersField(**described("allowed_callers"))


def _entry(checks: list[dict[str, Any]]) -> dict[str, Any] | None:
    return next((check for check in checks if check["kind"] == VISUAL_VERIFY), None)


class VisualVerifyControls(ProfileForm):
    shown = ["post_flight_checks"]
    sections = {
        "Visual verify": [
            "visual_verify",
            "judge_threshold",
            "capture_routes",
            "viewports",
            "serve_command",
        ]
    }

    visual_verify = forms.BooleanField(
        required=False, help_text="Screenshots pages before and after a run, for a judge to score."
    )
    capture_routes = WordsField(required=False, help_text="Paths, such as /, /settings.")
    viewports = WordsField(required=False, help_text="Sizes, such as 1280x800, 390x844.")
    judge_threshold = forms.FloatField(
        required=False, min_value=0, max_value=1, help_text="The lowest passing score, 0 to 1."
    )
    serve_command = forms.CharField(
        required=False,
        help_text="Serves the project on $PORT, such as npm run dev -- --port $PORT. "
        "Empty serves its files as they are.",
    )

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        entry = _entry(draft.post_flight_checks)
        settings = {name: (entry or {}).get(name, default) for name, default in DEFAULTS.items()}
        return super().controls_for(draft) | settings | {"visual_verify": entry is not None}

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("visual_verify"):
            for name, value in self._settings().items():
                with errors_beside_fields(self, otherwise=name):
                    require_schema(value, VISUAL_VERIFY_SETTINGS[name])

    def values(self) -> dict[str, Any]:
        checks = self.profile.values(["post_flight_checks"])["post_flight_checks"]
        if not self.cleaned_data["visual_verify"]:
            checks = [check for check in checks if check["kind"] != VISUAL_VERIFY]
        elif entry := _entry(checks):
            # A default that the entry leaves unsaid stays unsaid, so an idle save changes nothing.
            settings = self._settings().items()
            entry |= {k: v for k, v in settings if v != entry.get(k, DEFAULTS[k])}
        else:
            checks.append({"kind": VISUAL_VERIFY, **self._settings()})
        return super().values() | {"post_flight_checks": checks}

    def _settings(self) -> dict[str, Any]:
        return with_defaults(self.cleaned_data)
