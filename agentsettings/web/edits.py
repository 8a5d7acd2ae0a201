"""Two people editing one thing: a save changes only the controls that its person changed.

The form carries a fingerprint of each value that it opened with. That tells this person's edits
from the ones that others have saved since.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.http import HttpRequest, QueryDict
from django.utils.http import urlencode

from agentsettings.common.text import unix_newlines
from agentsettings.web.diff import diff

CONFLICT = "Someone else changed this too."

AnyForm = TypeVar("AnyForm", bound=forms.Form)


def merged(
    request: HttpRequest,
    form: AnyForm,
    saved: Mapping[str, Any] | None = None,
    *,
    by_key: bool = False,
    vouches: bool = False,
) -> AnyForm:
    """Lays what was typed over what is saved now, which is the form's `initial` unless given.

    A control that both sides changed gets an error. Call this once the form has all its fields.
    With `by_key`, each key of a JSON object merges by itself, as a control does. Use `vouches`
    where saving approves the whole form: any change that someone else made is then a conflict.
    """
    if form.is_bound and not hasattr(request, "has_turn"):
        raise ImproperlyConfigured("A view that edits needs `edits=True` or `taking_turn`.")
    saved = form.initial if saved is None else saved
    opened = QueryDict(form.data.get("opened"))
    fingerprints, theirs, mine, contested = {}, {}, {}, []
    for control in filter(_is_shared, form):
        field, name = control.field, control.name
        stored = saved.get(name, field.initial)
        current = field.prepare_value(stored)
        fingerprints[name] = _fingerprint(field, current)
        if by_key and isinstance(stored, dict):
            fingerprints |= {f"{name}.{key}": _digest(value) for key, value in stored.items()}
        if name not in opened:
            continue
        typed = _fingerprint(field, control.data)
        if typed == opened[name] and not vouches:
            _fill(field.widget, current)
        elif fingerprints[name] not in (opened[name], typed):
            if by_key and isinstance(stored, dict) and _merge_by_key(control, stored, opened):
                continue
            contested.append(name)
            theirs[str(control.label)] = _readable(field, current)
            mine[str(control.label)] = _readable(field, control.data)
    for name in contested:
        form.add_error(name, CONFLICT)
    # For `forms/merging.html`. It shows the others' values, so the next save is no conflict.
    vars(form).update(opened=urlencode(fingerprints), conflicts=diff(theirs, mine))
    return form


def has_conflict(form: forms.BaseForm) -> bool:
    return any(CONFLICT in errors for errors in form.errors.values())


def _merge_by_key(control: forms.BoundField, stored: dict[str, Any], opened: QueryDict) -> bool:
    """For a control that holds several named values. False if both sides changed one of them."""
    try:
        typed = control.field.clean(control.data) or {}
    except ValidationError:
        return False
    values, is_settled = {}, True
    for key in typed | stored:
        was = opened.get(f"{control.name}.{key}")
        mine, theirs = (_digest(side[key]) if key in side else None for side in (typed, stored))
        is_settled &= mine == was or theirs in (was, mine)
        if key in (side := stored if mine == was else typed):
            values[key] = side[key]
    _fill(control.field.widget, control.field.prepare_value(values))
    return is_settled


def _is_shared(control: forms.BoundField) -> bool:
    """Whether the control shows a saved value that this person can change."""
    is_write_only = isinstance(control.field.widget, forms.PasswordInput | forms.FileInput)
    return not (control.field.disabled or control.is_hidden or is_write_only)


def _fill(widget: forms.Widget, value: Any) -> None:
    """Makes the control act as if the value had been typed. Each form has its own widgets."""
    vars(widget)["value_from_datadict"] = lambda *_: value
    widget.attrs.pop("hx-preserve", None)  # The browser's own copy may be out of date.


def _fingerprint(field: forms.Field, value: Any) -> str:
    """The same for a saved value and for what a browser sends back after showing it."""
    if isinstance(value, str):
        value = unix_newlines(value)
        if isinstance(field.widget, forms.TextInput):
            value = value.replace("\n", "")
    with suppress(ValidationError):
        value = field.to_python(value)
    if getattr(field.widget, "allow_multiple_selected", False):
        value = sorted(map(str, value or ()))
    return _digest(None if value in field.empty_values else value)


def _digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _readable(field: forms.Field, value: Any) -> Any:
    if isinstance(field, forms.BooleanField):
        return "On" if value else "Off"
    if isinstance(field, forms.ChoiceField):
        labels = {str(choice): str(label) for choice, label in field.widget.choices}
        chosen = value if isinstance(value, list) else [value or ""]
        return "\n".join(labels.get(str(choice), str(choice)) for choice in chosen)
    if isinstance(field.widget, forms.Textarea | forms.widgets.Input):
        # Through the widget, which may leave out a credential that was typed.
        return unix_newlines(field.widget.format_value(value) or "")
    return value or ""
