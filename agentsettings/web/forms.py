"""Form parts that every page shares."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import QuerySet
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from agentsettings.common.autonomy import AXIS_LABELS, EFFECTS, LEVEL_CHOICES, Axis, Effect, Level
from agentsettings.common.text import split_words, unix_newlines
from agentsettings.common.validation import parse_json, require_schema

LISTED = 50  # The most rows that a `Picker` lists.


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


def submitted(request: HttpRequest) -> QueryDict | None:
    """The data to bind a form to. An empty POST is still a submission."""
    return request.POST if request.method == "POST" else None


@contextmanager
def errors_beside_fields(form: forms.BaseForm, *, otherwise: str | None = None) -> Iterator[None]:
    """Shows a `ValidationError` on the form, and skips the rest of the block.

    An error about no field of the form goes beside the field `otherwise`, or else on top.
    """
    try:
        yield
    except ValidationError as error:
        for name, errors in error.update_error_dict({}).items():
            for message in ValidationError(errors).messages:
                if name in form.fields:
                    form.add_error(name, message)
                else:
                    named = message if name == NON_FIELD_ERRORS else f"{name}: {message}"
                    form.add_error(otherwise, named)


class ProseField(forms.CharField):
    """Multi-line text, kept exactly as typed apart from the browser's line endings."""

    def __init__(self, *, rows: int = 4, **kwargs: Any) -> None:
        kwargs.setdefault("widget", forms.Textarea({"rows": rows}))
        super().__init__(strip=False, **kwargs)

    def to_python(self, value: Any) -> str:
        return unix_newlines(super().to_python(value) or "")


class WordsField(forms.CharField):
    """A list, typed with commas, spaces or new lines between its entries."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return split_words([super().clean(value)])


class JsonObjectField(forms.CharField):
    def __init__(self, *, schema: Mapping[str, Any], rows: int = 12, **kwargs: Any) -> None:
        self.schema = schema
        attrs = {"rows": rows, "class": "code", "spellcheck": "false", "data-json-object": True}
        super().__init__(widget=forms.Textarea(attrs), **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return json.dumps(value, indent=2, ensure_ascii=False) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, Any]:
        document = parse_json(super().clean(value), unique_keys=True)
        if not isinstance(document, dict):
            raise ValidationError("Must be a JSON object.")
        require_schema(document, self.schema)
        return document


class Slider(forms.Widget):
    """A range input that stops at named choices."""

    template_name = "forms/slider.html"
    choices: Sequence[tuple[str, str]] = ()

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        values = [choice for choice, _ in self.choices]
        position = values.index(value) if value in values else 0
        labels = [label for _, label in self.choices]
        return {**super().get_context(name, position, attrs), "labels": labels}

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        stops = {str(position): choice for position, (choice, _) in enumerate(self.choices)}
        return stops.get(data.get(name, ""), data.get(name))


class AutonomyField(forms.TypedChoiceField):
    def __init__(self, *, inherits: bool, **kwargs: Any) -> None:
        choices = [("", "Inherit"), *LEVEL_CHOICES] if inherits else LEVEL_CHOICES
        super().__init__(
            choices=choices, required=not inherits, empty_value=None, widget=Slider, **kwargs
        )


class OverridesTable(forms.Widget):
    """A row per axis: what the level on the form's slider does, and a choice that overrides it."""

    template_name = "forms/overrides.html"
    use_fieldset = True
    level_at_stop: Sequence[Level] = ()
    level = Level.SUPERVISED

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        rows = [
            {
                "name": f"{name}_{axis}",
                "label": AXIS_LABELS[axis],
                "effect": EFFECTS[self.level][axis],
                "effect_at_stop": [EFFECTS[level][axis] for level in self.level_at_stop],
                "override": (value or {}).get(axis),
            }
            for axis in Axis
        ]
        return {"rows": rows, "effects": list(reversed(Effect))}

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        chosen = {axis.value: effect for axis in Axis if (effect := data.get(f"{name}_{axis}"))}
        return chosen or None


class AutonomyForm(forms.Form):
    """A subclass declares `autonomy_level`. `inherited` is what its Inherit stop stands for."""

    autonomy_overrides = forms.Field(label="Overrides", required=False, widget=OverridesTable)

    def __init__(self, *args: Any, inherited: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        table = self.fields["autonomy_overrides"].widget
        table.level_at_stop = [Level(inherited), *Level] if inherited else list(Level)
        chosen = self["autonomy_level"].value()
        table.level = chosen if chosen in list(Level) else table.level_at_stop[0]


@dataclass(frozen=True)
class Options:
    """The choices that a `Picker` lists."""

    labels: dict[str, str]
    has_more: bool

    @classmethod
    def first_of(cls, rows: QuerySet[Any, Any]) -> Self:
        """`rows` are values with their labels."""
        first = list(rows[: LISTED + 1])
        return cls({str(value): label for value, label in first[:LISTED]}, len(first) > LISTED)


class Picker(forms.Widget):
    """A select of the first rows. If there are more, a box asks `search_url` for its matches.

    What is in `kept`, such as the current choice, is always listed, so saving never drops it.
    """

    template_name = "forms/picker.html"

    def __init__(self, rows: QuerySet[Any, Any], *, kept: dict[str, str], search_url: str) -> None:
        super().__init__()
        self.rows, self.kept, self.search_url = rows, kept, search_url

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        options, kept = Options.first_of(self.rows), self.kept
        if options.has_more:
            others = {key: label for key, label in options.labels.items() if key not in kept}
            options = Options(others, has_more=True)
        else:
            kept = {key: label for key, label in kept.items() if key not in options.labels}
        context = {"options": options, "kept": kept, "search_url": self.search_url}
        return super().get_context(name, value, attrs) | context
