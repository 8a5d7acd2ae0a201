"""How a profile's settings changed, in the forms' labels and words."""

import json
from collections.abc import Mapping
from typing import Any

from agentsettings.web.diff import FieldDiff, diff
from profiles.models import SETTINGS
from profiles.models.attachments import label_of
from profiles.models.fields import Setting


def settings_diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldDiff]:
    """If one side lacks a setting, it predates that setting and counts as having its default."""
    names = list({**before, **after})
    return diff(_in_words(before, names), _in_words(after, names))


def _in_words(values: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    defaults = {name: SETTINGS[name].field.get_default() for name in names if name in SETTINGS}
    return {label_of(name): _setting(name, values.get(name, defaults.get(name))) for name in names}


def _setting(name: str, value: Any) -> str:
    wording = SETTINGS.get(name, Setting)  # An old snapshot may hold a setting that is gone.
    if value is None:
        return wording.null_means
    if value in ([], {}):
        return wording.empty_means
    if isinstance(value, list):
        return "\n".join(map(_part, value))
    if isinstance(value, dict):
        # A fragment's name is the user's own text. PostgreSQL does not keep the order of keys.
        label = str if name == "fragments" else lambda key: key.replace("_", " ").capitalize()
        return "\n".join(f"{label(key)}: {_part(value[key])}" for key in sorted(value))
    choices = dict(SETTINGS[name].field.flatchoices) if name in SETTINGS else {}
    return str(choices.get(value) or _part(value))


def _part(value: Any) -> str:
    if isinstance(value, bool):
        return "On" if value else "Off"
    if isinstance(value, dict):  # A check or an action, which may have any keys.
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    if isinstance(value, list):
        return ", ".join(map(_part, value)) or "None"
    return str(value)
