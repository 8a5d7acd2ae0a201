"""JSON Schemas for the structured fields of a profile."""

from collections.abc import Sequence
from typing import Any

from capabilities.models import MemoryKind, MemoryScope
from profiles.choices import FileRoot, InstructionScope, NativeTool, RootAccess
from profiles.validators import MODEL_ID
from profiles.visual_checks import VISUAL_VERIFY

Schema = dict[str, Any]

MAX_AUTO_MEMORIES = 50


def words(*, most: int, longest: int, nullable: bool = False) -> Schema:
    return {
        "type": ["array", "null"] if nullable else "array",
        "maxItems": most,
        "items": {"type": "string", "minLength": 1, "maxLength": longest},
    }


def subset_of(values: Sequence[str]) -> Schema:
    return {"type": "array", "maxItems": 100, "items": {"enum": list(values)}}


TAGS = words(most=20, longest=40)
CANDIDATES = words(most=20, longest=200)
GRANTS = words(most=1000, longest=300)
NAMES_OR_INHERIT = words(most=200, longest=64, nullable=True)
NAMES = words(most=200, longest=64)
NATIVE_TOOLS = subset_of(NativeTool.values)
INSTRUCTION_SCOPES = subset_of(InstructionScope.values)

# A dated note is a fragment named memory/<its date>.
FRAGMENTS: Schema = {
    "type": "object",
    "maxProperties": 200,
    "propertyNames": {"pattern": r"^(memory/)?\w[\w .-]{0,63}$(?!\n)"},
    "additionalProperties": {"type": "string", "maxLength": 65_536},
}
ACTIONS: Schema = {
    "type": "array",
    "maxItems": 20,
    "items": {
        "type": "object",
        "required": ["label", "prompt"],
        "properties": {
            name: {"type": "string", "minLength": 1, "maxLength": longest}
            for name, longest in [
                ("label", 100),
                ("prompt", 8_000),
                ("profile", 64),
                ("if_file", 200),
                ("unless_file", 200),
            ]
        },
        "additionalProperties": False,
    },
}
FILE_ROOTS: Schema = {
    "type": "object",
    "properties": {root: {"enum": RootAccess.values} for root in FileRoot.values},
    "additionalProperties": False,
}

MEMORY_POLICY: Schema = {
    "type": "object",
    "properties": {
        "auto_scopes": subset_of(MemoryScope.values),
        "auto_kinds": subset_of(MemoryKind.values),
        "read_scopes": subset_of(MemoryScope.values),
        "read_kinds": subset_of(MemoryKind.values),
        "allow_personal": {"type": "boolean"},
        "auto_limit": {"type": "integer", "minimum": 0, "maximum": MAX_AUTO_MEMORIES},
    },
    "additionalProperties": False,
}

VISUAL_VERIFY_SETTINGS: Schema = {
    "capture_routes": {
        "type": "array",
        "maxItems": 20,
        "items": {"type": "string", "pattern": r"^/[^\s,]*$", "maxLength": 500},
    },
    "viewports": {
        "type": "array",
        "maxItems": 5,
        "items": {"type": "string", "pattern": r"^[1-9]\d{2,3}x[1-9]\d{2,3}$"},
    },
    "judge_threshold": {"type": "number", "minimum": 0, "maximum": 1},
    "serve_command": {"type": "string", "pattern": r"^[^\r\n]*$", "maxLength": 1_000},
}

# Open on purpose: unknown check kinds and retry keys are kept for whatever will read them.
CHECKS: Schema = {
    "type": "array",
    "maxItems": 50,
    "items": {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"type": "string", "minLength": 1, "maxLength": 64}},
        "if": {"required": ["kind"], "properties": {"kind": {"const": VISUAL_VERIFY}}},
        "then": {"properties": VISUAL_VERIFY_SETTINGS},
    },
}
RETRY_POLICY: Schema = {
    "type": "object",
    "properties": {
        "attempts": {"type": "integer", "minimum": 1, "maximum": 10},
        "interval_seconds": {"type": "number", "minimum": 0, "maximum": 3600},
        "model_fallback": {
            "type": "array",
            "maxItems": 10,
            "items": {"type": "string", "maxLength": 200, "pattern": f"^{MODEL_ID}$"},
        },
    },
}


def default_memory_policy() -> dict[str, Any]:
    return {
        "auto_scopes": ["workspace", "project"],
        "auto_kinds": ["semantic", "procedural"],
        "read_scopes": ["workspace", "project"],
        "read_kinds": ["semantic", "episodic", "procedural"],
        "allow_personal": False,
        "auto_limit": 5,
    }


def default_native_tools() -> list[str]:
    return ["read", "edit"]


def default_instruction_scopes() -> list[str]:
    return list(InstructionScope.values)


def default_file_roots() -> dict[str, str]:
    return dict.fromkeys(FileRoot.values, RootAccess.WRITABLE.value)
