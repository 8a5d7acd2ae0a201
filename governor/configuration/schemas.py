"""The JSON Schemas that an export carries for editors.

A reader checks only a document's outline, since saving words its errors better. These add what the
models know: each field's choices, limits and help.
"""

import json
from collections.abc import Iterable
from typing import Any

from django.core import validators
from django.db import models

from agentsettings.common.autonomy import Effect
from agentsettings.common.validation import SchemaField
from agentsettings.workspaces.models import Project, Workspace
from capabilities.models import McpServer, Script, ServerTool, Skill
from governor.configuration.things import Files, ThingKind
from governor.triggers.models import Automation, Schedule, Workflow
from profiles.formats.native import folders
from profiles.formats.native.folders import BOOLEAN, NAME_OR_NULL, STRING, TEXT, record_of
from profiles.formats.reading import Kind
from profiles.models import CatalogEntry, Profile, PromptPreset
from profiles.overlays.rules import FIELDS as OVERLAY_FIELDS
from profiles.policy.footprint import Deed
from profiles.policy.rules import Mode

Schema = dict[str, Any]

MODELS: dict[Kind, type[models.Model]] = {
    Kind.WORKSPACE: Workspace,
    Kind.PROJECT: Project,
    Kind.MCP: McpServer,
    Kind.SKILL: Skill,
    Kind.SCRIPT: Script,
    Kind.PRESET: PromptPreset,
    Kind.MODEL: CatalogEntry,
    Kind.WORKFLOW: Workflow,
    Kind.SCHEDULE: Schedule,
    Kind.AUTOMATION: Automation,
}
LIMITS = {validators.MinValueValidator: "minimum", validators.MaxValueValidator: "maximum"}

ENTRIES = {"type": ["array", "string"], "items": STRING}
CONDITION = {
    "type": ["object", "null"],
    "additionalProperties": False,
    "properties": {
        **dict.fromkeys(["commands", "paths", "hosts"], ENTRIES),
        "does": ENTRIES | {"items": {"enum": [deed.value for deed in Deed]}},
        "arguments": {"type": "object", "additionalProperties": ENTRIES},
        "read_only_sql": STRING | {"description": "The argument that holds the SQL."},
    },
}
RULE = {
    **dict.fromkeys(["name", "reason"], STRING),
    "effect": {"enum": [effect.value for effect in Effect]},
    "tools": ENTRIES,
    **dict.fromkeys(["when", "unless"], CONDITION),
    "approver": STRING | {"description": "admin, person or team:NAME."},
    "mode": {"enum": [mode.value for mode in Mode]},
    "project": NAME_OR_NULL,
}


def schema_files(kinds: Iterable[ThingKind[Any]]) -> Files:
    return {folders.schema_path(kind.name): _as_file(_schema_of(kind)) for kind in kinds}


def _schema_of(kind: ThingKind[Any]) -> Schema:
    properties = dict(kind.properties)
    if model := MODELS.get(kind.name):
        properties = _described(model, properties)
    match kind.name:
        case Kind.PROFILE:
            settings = _described(Profile, properties["settings"]["properties"])
            properties["settings"] = record_of(settings, "slug")
            properties["rules"] = properties["rules"] | {
                "items": record_of(RULE, "name", "effect", "tools")
            }
        case Kind.RULE:
            deleted = BOOLEAN | {"description": "This starter rule is deleted."}
            properties = RULE | {"profile": NAME_OR_NULL, "deleted": deleted}
        case Kind.MCP:
            tool = _described(ServerTool, properties["tools"]["additionalProperties"]["properties"])
            properties["tools"] = properties["tools"] | {"additionalProperties": record_of(tool)}
        case Kind.OVERLAY:
            fields = {name: _of_field(field, {}) for name, field in OVERLAY_FIELDS.items()}
            values = record_of(fields | {"instructions": TEXT})
            properties["values"] = values | {"required": []}
    header = {"$schema": STRING, "format_version": {"const": folders.VERSION}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # The newest that all editors read.
        "title": f"Agent Settings {kind.name}",
        **record_of(header | properties, "format_version", *kind.required),
    }


def _described(model: type[models.Model], properties: dict[str, Schema]) -> dict[str, Schema]:
    fields = {field.name: field for field in model._meta.fields}
    return {
        name: _of_field(fields[name], outline) if name in fields else outline
        for name, outline in properties.items()
    }


def _of_field(field: models.Field, outline: Schema) -> Schema:
    schema = dict(outline)
    if isinstance(field, SchemaField) and field.name != "fragments":  # Those may name files.
        schema = {"anyOf": [field.schema, {"type": "null"}]} if field.null else dict(field.schema)
    elif field.choices:
        empty = [None] if field.null else [""] if field.blank else []
        schema = {"enum": [value for value, _ in field.flatchoices] + empty}
    elif isinstance(field, models.CharField):
        schema["maxLength"] = field.max_length
    # Not `validators`, which adds the limits of the database in use.
    for validator in field._validators:  # type: ignore[attr-defined]
        if keyword := LIMITS.get(type(validator)):
            schema[keyword] = validator.limit_value
    return schema | ({"description": str(field.help_text)} if field.help_text else {})


def _as_file(schema: Schema) -> bytes:
    return f"{json.dumps(schema, indent=2, ensure_ascii=False, default=float)}\n".encode()
