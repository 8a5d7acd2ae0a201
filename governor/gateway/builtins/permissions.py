"""Claude Code's `--permission-prompt-tool`: its own edit and shell prompts, in the inbox."""

import json
from dataclasses import replace
from typing import Any

import mcp_types as types

from capabilities.tools import Tier, Tool
from governor.gateway import results
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.sessions import Session
from governor.runs.abilities import PERMISSION_PROMPTS
from profiles.formats.claude_tools import FAMILY_OF
from profiles.policy.access import GATED_NATIVE_TOOLS

PERMIT = "run.permit"


def _as_its_native_tool(session: Session, tool: Tool, arguments: dict[str, Any]) -> Tool:
    native = FAMILY_OF.get(str(arguments.get("tool_name")).lower(), "")
    if native not in GATED_NATIVE_TOOLS:
        return replace(tool, needs="a tool that edits files or runs commands")
    # As the version, so that approving one for the rest of the run does not approve the other.
    return replace(tool, native=native, version=native)


@builtin(
    PERMIT,
    Tier.BASELINE,
    {
        "tool_name": text("The CLI's name for its tool.", 200),
        "input": {"type": "object"},
        "tool_use_id": {"type": "string"},
    },
    required=["tool_name", "input"],
    needs=PERMISSION_PROMPTS,
    classify=_as_its_native_tool,
)
def permit(session: Session, **prompt: Any) -> dict[str, Any]:
    """Answers the CLI's permission prompts. It runs nothing, and is not for the model to call."""
    return {"behavior": "allow", "updatedInput": prompt["input"]}


def question_in(arguments: dict[str, Any]) -> dict[str, Any]:
    """A retry must meet the same decision. It has a new id, and may describe its command anew."""
    question = _without(arguments, "tool_use_id")
    if question.get("tool_name") == "Bash" and isinstance(question.get("input"), dict):
        question["input"] = _without(question["input"], "description")
    return question


def _without(values: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def answer_from(result: types.CallToolResult) -> types.CallToolResult:
    """Claude Code reads one block of text, and takes an error for a broken prompt tool."""
    said = results.text_of(result)
    answer = json.dumps({"behavior": "deny", "message": said}) if result.is_error else said
    return types.CallToolResult(content=[types.TextContent(text=answer)])
