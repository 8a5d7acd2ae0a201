"""The advanced editor's JSON editors: two in the Raw view, and one for the whole profile."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from agentsettings.common.validation import SchemaField
from agentsettings.web.forms import JsonObjectField
from profiles.cleaning import canonical
from profiles.forms.base import ProfileForm, settings_in
from profiles.forms.sections import script_names
from profiles.models import SETTINGS, Profile
from profiles.models.fields import Section

RUNBOOK, LIMITS = settings_in(Section.CHECKS), settings_in(Section.ROUTING)
EVERY_SETTING = [name for section in Section for name in settings_in(section)]
NOT_SETTINGS = {field.name for field in Profile._meta.fields} - SETTINGS.keys()

JSON_TYPES = {
    models.BooleanField: "boolean",
    models.IntegerField: "integer",
    models.FloatField: "number",
}
BOUNDS: dict[type, str] = {MinValueValidator: "minimum", MaxValueValidator: "maximum"}


def _schema_of(name: str) -> Any:
    """Its type and its range. Saving checks the rest."""
    field = SETTINGS[name].field
    if isinstance(field, SchemaField):
        return field.schema
    if field.choices:
        return {"enum": [value for value, _ in field.flatchoices] + [None] * field.null}
    kind = next((kind for cls, kind in JSON_TYPES.items() if isinstance(field, cls)), "string")
    # Reversed, so that the field's own bounds replace the database's.
    bounds = {BOUNDS[type(v)]: v.limit_value for v in field.validators[::-1] if type(v) in BOUNDS}  # type: ignore[attr-defined]
    return {"type": [kind, "null"] if field.null else kind, **bounds}


def _object_of(names: list[str], *, required: bool) -> dict[str, Any]:
    return {
        "properties": {name: _schema_of(name) for name in names},
        "required": names if required else [],
        "additionalProperties": False,
    }


def _with_known_scripts(form: ProfileForm, values: dict[str, Any]) -> dict[str, Any]:
    """A name that was already there may stay, although its script has been deleted."""
    typed = canonical("script_allowlist", values.get("script_allowlist")) or ()
    known = {*script_names(form.profile), *(form.draft.script_allowlist or ())}
    if unknown := [f"“{name}”" for name in typed if name not in known]:
        raise ValidationError(
            f"script_allowlist: No script is named {', '.join(unknown)}. "
            "The Form view lists the scripts."
        )
    return values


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
        return _with_known_scripts(self, self.cleaned_data["limits"])

    def values(self) -> dict[str, Any]:
        limits = dict.fromkeys(LIMITS) | self.cleaned_data["limits"]
        return {**super().values(), **self.cleaned_data["runbook"], **limits}


class WholeForm(ProfileForm):
    sections = {"Whole profile": ["document"]}
    catch_all = "document"

    document = JsonObjectField(
        label="Every setting (JSON)",
        schema={"properties": {name: _schema_of(name) for name in SETTINGS}},
        rows=28,
        help_text="A key that you leave out keeps its saved value. Its rules, its image and the "
        "people and teams who may run it are not here.",
    )

    def controls_for(self, draft: Profile) -> dict[str, Any]:
        return {"document": draft.values(EVERY_SETTING)}

    def clean_document(self) -> dict[str, Any]:
        # The API's answer can be pasted: its read-only keys may stay while they are true.
        document = {
            key: value
            for key, value in self.cleaned_data["document"].items()
            if key not in NOT_SETTINGS or value != getattr(self.profile, key)
        }
        if others := [key for key in document if key not in SETTINGS]:
            raise ValidationError([f"{key[:64]}: {_why_no_setting(key)}" for key in others[:5]])
        return _with_known_scripts(self, document)

    def values(self) -> dict[str, Any]:
        return dict(self.cleaned_data["document"])


def _why_no_setting(key: str) -> str:
    if key == "is_workspace_default":
        return "Remove it, and press “Set as workspace default” on the Agent Profiles tab instead."
    if key == "revision":
        return "The profile has changed since this text was copied. Copy it again, or remove this."
    return "This is read-only. Remove it." if key in NOT_SETTINGS else "There is no such setting."
