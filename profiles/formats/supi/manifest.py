"""What profile.json may hold, and how its values correspond to ours."""

from typing import Any

from profiles import schemas
from profiles.choices import Effort

NAME = "supi"
REQUIRED = ["description", "tools", "systemPrompt", "instructionScopes"]
MODEL_PATTERN = r"^[^\s/]+/\S+$"
LONGEST_DESCRIPTION = 200
LONGEST_PROMPT = 32_000
LONGEST_TIMEOUT = 240

TOOLS = {"read": ["read"], "edit": ["edit", "write"], "shell": ["bash"]}
CODE_TOOLS = [f"code_{x}" for x in ("resolve", "inspect", "orientation", "graph", "find", "health")]
EFFORTS = {"off": "minimal", "xhigh": "high"} | {effort: effort for effort in Effort.values}

PROPERTIES: dict[str, Any] = {
    "description": {"type": "string"},
    "tools": schemas.subset_of([*(t for tools in TOOLS.values() for t in tools), *CODE_TOOLS]),
    "systemPrompt": {"enum": ["native", "custom", "supi:explore", "supi:general"]},
    "instructionScopes": schemas.INSTRUCTION_SCOPES,
    "model": {"type": "string", "pattern": MODEL_PATTERN, "maxLength": 256},
    "thinking": {"enum": list(EFFORTS)},
    "timeoutMinutes": {"type": "integer", "minimum": 1, "maximum": LONGEST_TIMEOUT},
    "enabled": {"type": "boolean"},
}
# Closed, as in supi. An unknown key may be a misspelt restriction.
SCHEMA: schemas.Schema = {"type": "object", "properties": PROPERTIES, "additionalProperties": False}
