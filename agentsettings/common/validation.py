"""Checks that input passes on its way to the database."""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models
from jsonschema import Draft202012Validator

from agentsettings.common.characters import UNSTORABLE
from agentsettings.common.depth import MAX_JSON_DEPTH, TOO_DEEP

MAX_SCHEMA_ERRORS = 5


def validate(instance: models.Model) -> None:
    """`full_clean`, after refusing the values that a database would choke on."""
    require_storable_fields(instance)
    instance.full_clean()


def require_storable_fields(instance: models.Model) -> None:
    errors = {}
    for field in instance._meta.concrete_fields:
        try:
            require_storable(getattr(instance, field.attname))
        except ValidationError as error:
            errors[field.name] = error
    if errors:
        raise ValidationError(errors)


def require_storable(value: Any, path: tuple[str | int, ...] = ()) -> None:
    if len(path) > MAX_JSON_DEPTH:
        raise _error_at(path[:1], TOO_DEEP)
    if isinstance(value, str) and (found := UNSTORABLE.search(value)):
        what = "a NUL character" if found[0] == "\x00" else "a broken Unicode character"
        raise _error_at(path, f"Contains {what}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise _error_at(path, "Must be a finite number.")
    if isinstance(value, dict):
        for key, item in value.items():
            require_storable(key, path)
            require_storable(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            require_storable(item, (*path, index))


def is_storable(value: Any) -> bool:
    try:
        require_storable(value)
    except ValidationError:
        return False
    return True


def parse_json(source: str | bytes, *, unique_keys: bool = False) -> Any:
    """Without `unique_keys`, the last of a repeated key wins, as it does in other programs."""
    try:
        value = json.loads(source, object_pairs_hook=_without_repeats if unique_keys else None)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise ValidationError(f"Invalid JSON at {where}: {error.msg}.") from None
    except RecursionError:
        raise ValidationError(TOO_DEEP) from None
    except ValueError as error:
        raise ValidationError(f"Invalid JSON: {error}.") from None
    require_storable(value)
    return value


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValidationError(f"The key {json.dumps(key[:64])} is given twice. Keep one.")
        table[key] = value
    return table


def require_schema(value: Any, schema: Mapping[str, Any]) -> None:
    errors = []
    for error in islice(Draft202012Validator(schema).iter_errors(value), MAX_SCHEMA_ERRORS):
        errors.append(_error_at(error.absolute_path, _elide(error.message) + "."))
        if error.validator in {"maxItems", "maxProperties"}:
            break  # Going on through its members could take seconds.
    if errors:
        raise ValidationError(errors)


class SchemaField(models.JSONField):
    """A JSON column whose values must match a JSON Schema."""

    # Django skips validation of empty values, which would let {} pass for a list.
    empty_values = []

    def __init__(
        self, *args: Any, schema: Mapping[str, Any], max_bytes: int | None = None, **kwargs: Any
    ) -> None:
        """`max_bytes` is for a schema that keeps unknown keys, and so has no bound of its own."""
        self.schema, self.max_bytes = schema, max_bytes
        super().__init__(*args, **kwargs)

    def validate(self, value: Any, model_instance: models.Model | None) -> None:
        if value is not None or not self.null:
            require_schema(value, self.schema)
        if self.max_bytes and len(json.dumps(value, ensure_ascii=False).encode()) > self.max_bytes:
            raise ValidationError(f"This is over {self.max_bytes // 1024} KB.")

    def deconstruct(self) -> Any:
        """Migrations see a plain JSON column, so a schema can change without one."""
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs

    def clone(self) -> Any:
        _, _, args, kwargs = self.deconstruct()
        return models.JSONField(*args, **kwargs)


def _elide(message: str) -> str:
    """jsonschema quotes the whole offending value first, and says what is wrong with it last."""
    return message if len(message) <= 200 else f"{message[:60]}…{message[-120:]}"


def _error_at(path: Iterable[str | int], message: str) -> ValidationError:
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    where = textwrap.shorten(where.lstrip("."), 200)
    return ValidationError(f"{where}: {message}" if where else message)
