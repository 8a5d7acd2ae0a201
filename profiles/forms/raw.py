"""The advanced editor's Raw view: two JSON editors."""

from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.validation import SchemaField
from agentsettings.web.forms import JsonObjectField
from profiles.cleaning import canonical
from profiles.forms.base import ProfileForm, settings_in
from profiles.forms.sections import script_names
from profiles.models import SETTINGS, Profile
from profiles.models.fields import Section

RUNBOOK, LIMITS = settings_in(Section.CHECKS), settings_in(Section.ROUTING)


def _schema_of(name: str) -> Any:
    field = SETTINGS[name].field
    if isinstance(field, SchemaField):
        return field.schema
    least, most = (validator.limit_value for validator in field.validators[:2])  # type: ignore[attr-defined]
    return {"type": ["integer", "null"], "minimum": least, "maximum": most}


def _object_of(names: list[str], *, required: bool) -> dict[str, Any]:
    return {
        "properties": {name: _schema_of(name) for name in names},
        "required": names if required else [],
        "additionalProperties": False,
    }


class RawForm(ProfileForm):
    sections = {Section.CHECKS.value: ["runbook"], Section.ROUTING.value: ["limits"]}

    runbook = JsonObjectField(
        label="Checks and retry policy (JSON)",
        schema=_object_of(RUNBOOK, required=True),
        help_text='Each check is like {"kind": "readiness_guard"}, which is for pre-flight. '
        "Post-flight kinds are gate_summary and visual_verify. Retries take attempts, "
        "interval_seconds and model_fallback. Unknown kinds and retry keys are kept and ignored.",
    )
    limits = JsonObjectField(
        label="Limits and routing (JSON)",
        schema=_object_of(LIMITS, required=False),
        rows=9,
        help_text="null inherits: every script, 10 ops per task (up to 500), 30 per hour (up to "
        "1000). Overrides map ops, destructive, scaffold or native to allow, ask or deny.",
    )

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        editors = {"runbook": draft.values(RUNBOOK), "limits": draft.values(LIMITS)}
        return super().controls_for(draft) | editors

    def clean_limits(self) -> dict[str, Any]:
        """A name that was already there may stay, although its script has been deleted."""
        limits: dict[str, Any] = self.cleaned_data["limits"]
        typed = canonical("script_allowlist", limits.get("script_allowlist")) or ()
        known = {*script_names(self.profile), *(self.draft.script_allowlist or ())}
        if unknown := [f"“{name}”" for name in typed if name not in known]:
            raise ValidationError(
                f"script_allowlist: No script is named {', '.join(unknown)}. "
                "The Form view lists the scripts."
            )
        return limits

    def values(self) -> dict[str, Any]:
        limits = dict.fromkeys(LIMITS) | self.cleaned_data["limits"]
        return {**super().values(), **self.cleaned_data["runbook"], **limits}
