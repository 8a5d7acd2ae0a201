"""The API's view of a profile, derived from the field table."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.db import models
from ninja import Schema
from pydantic import AllowInfNan, StrictBool, StrictFloat, StrictInt, WithJsonSchema, create_model

from agentsettings.api import Input
from agentsettings.validation import SchemaField
from profiles.models import SETTINGS


def _type_of(field: models.Field) -> Any:
    kind: Any = str
    if isinstance(field, SchemaField):
        return Annotated[Any, WithJsonSchema(dict(field.schema))]  # The service applies it.
    if field.choices:
        kind = Literal[tuple(value for value, _ in field.flatchoices)]
    elif isinstance(field, models.BooleanField):
        kind = StrictBool
    elif isinstance(field, models.IntegerField):
        kind = StrictInt
    elif isinstance(field, models.FloatField):
        kind = Annotated[StrictFloat, AllowInfNan(False)]
    return kind | None if field.null else kind


_REQUIRED: dict[str, Any] = {name: (_type_of(s.field), ...) for name, s in SETTINGS.items()}
_OPTIONAL: dict[str, Any] = {
    name: (_type_of(s.field), s.field.get_default()) for name, s in SETTINGS.items()
}

ProfileIn: Any = create_model(
    "ProfileIn", __base__=Input, **(_OPTIONAL | {"name": _REQUIRED["name"]})
)
ProfileChanges: Any = create_model(
    "ProfileChanges", __base__=Input, revision=(StrictInt | None, None), **_OPTIONAL
)
ProfileOut: Any = create_model(
    "ProfileOut",
    __base__=Schema,
    id=int,
    version=int,
    revision=int,
    is_workspace_default=bool,
    built_in=bool,
    **_REQUIRED,
)
ProfileSaved: Any = create_model("ProfileSaved", __base__=ProfileOut, warnings=list[str])


class VersionOut(Schema):
    version: int
    snapshot: dict[str, Any]
    changed: list[str]
    note: str
    author: str
    created_at: datetime

    @staticmethod
    def resolve_version(version: Any) -> int:
        return int(version.number)


class ToolAccessOut(Schema):
    name: str
    alias: str
    tier: str
    effect: str
    rule: str
    pauses: bool = True


class ModelOut(Schema):
    id: str
    agent: str
    label: str
    retired: bool
    input_price: float | None
    cached_input_price: float | None
    output_price: float | None
