"""The advanced Form's controls for settings that need more than one plain field."""

from typing import Any

from django import forms

from agentsettings.common.validation import require_schema
from agentsettings.web.forms import WordsField, errors_beside_fields
from capabilities.models import Script
from profiles.choices import FileRoot, RootAccess
from profiles.forms.base import ProfileForm, checkboxes, in_saved_order
from profiles.models import Profile
from profiles.schemas import VISUAL_VERIFY_SETTINGS
from profiles.visual_checks import DEFAULTS, VISUAL_VERIFY, with_defaults


def script_names(profile: Profile) -> list[str]:
    scripts = Script.objects.filter(workspace=profile.workspace).order_by("name")
    return list(scripts.values_list("name", flat=True))


class ScriptControls(ProfileForm):
    """Controls for the script allowlist, where null is every script and a list is exact."""

    sections = {"Scripts": ["script_scope", "chosen_scripts"]}

    script_scope = forms.ChoiceField(
        label="Script allowlist",
        choices=[("all", "Every script"), ("chosen", "Only chosen scripts")],
        required=False,
        help_text="What script.run may start. A run also needs each script's tier.",
    )
    chosen_scripts = checkboxes((), help_text="With none ticked, no script runs.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        known = script_names(self.profile)
        # Deleted scripts are offered too, or saving the form would silently drop them.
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
        allowlist = in_saved_order(ticked, saved) if scope else saved
        return super().values() | {"script_allowlist": None if scope == "all" else allowlist}


def _root(purpose: str) -> forms.ChoiceField:
    return forms.ChoiceField(choices=RootAccess, help_text=purpose)


class RunFileControls(ProfileForm):
    output_root = _root("The answer, and other things to hand over.")
    scratch_root = _root("Drafts and working notes.")
    plan_root = _root("Plans, which the run's children can read.")
    summaries_root = _root("Findings shared between a run and its children.")
    persist_root = _root("Kept for the run's follow-ups.")

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        roots = {f"{root}_root": draft.file_roots[root] for root in FileRoot.values}
        return super().controls_for(draft) | roots

    def values(self) -> dict[str, Any]:
        roots = {root: self.cleaned_data[f"{root}_root"] for root in FileRoot.values}
        return super().values() | {"file_roots": roots}


def _visual_check(checks: list[dict[str, Any]]) -> dict[str, Any] | None:
    return next((check for check in checks if check["kind"] == VISUAL_VERIFY), None)


class VisualVerifyControls(ProfileForm):
    """Controls for the one `visual_verify` entry among a profile's post-flight checks."""

    sections = {
        "Visual verify": [
            "visual_verify", "judge_threshold", "capture_routes", "viewports", "serve_command",
        ]
    }  # fmt: skip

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
        entry = _visual_check(draft.post_flight_checks)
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
        elif entry := _visual_check(checks):
            # Defaults are not written into it, so saving an untouched form changes nothing.
            settings = self._settings().items()
            entry |= {k: v for k, v in settings if v != entry.get(k, DEFAULTS[k])}
        else:
            checks.append({"kind": VISUAL_VERIFY, **self._settings()})
        return super().values() | {"post_flight_checks": checks}

    def _settings(self) -> dict[str, Any]:
        return with_defaults(self.cleaned_data)
