"""Controls for the one `visual_verify` entry among a profile's post-flight checks."""

from typing import Any

from django import forms

from agentsettings.validation import require_schema
from agentsettings.web.forms import WordsField, errors_beside_fields
from profiles.forms.base import ProfileForm
from profiles.models import Profile
from profiles.schemas import VISUAL_VERIFY_SETTINGS
from profiles.visual_checks import DEFAULTS, VISUAL_VERIFY, with_defaults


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
