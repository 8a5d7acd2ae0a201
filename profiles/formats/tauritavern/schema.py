"""What a profile of schema 1 to 4 may hold, and how its values correspond to ours."""

from typing import Any, NamedTuple

from profiles.choices import FileRoot, Presentation
from profiles.formats.foreign import FLAG, TEXT
from profiles.schemas import Schema, subset_of

NAME = "tauritavern"
KIND = "tauritavern.agentProfile"
SUFFIX = ".agent-profile.json"

SKILL_TOOLS = ["skill.list", "skill.search", "skill.read"]
DELEGATION_TOOLS = ["agent.list", "agent.delegate", "agent.await"]
HANDOFF_TOOLS = ["agent.list", "agent.handoff"]
DICE, WORLD_INFO = "dice.roll", "worldinfo.read_activated"
BASELINE_TOOLS = [
    *["chat.search", "chat.read_messages", *SKILL_TOOLS],
    *["workspace.list_files", "workspace.search_files", "workspace.read_file"],
    *["workspace.write_file", "workspace.apply_patch", "workspace.commit", "workspace.finish"],
]
TOOLS = [
    *DELEGATION_TOOLS,
    *BASELINE_TOOLS,
    *["agent.handoff", WORLD_INFO, DICE],
]


class Limit(NamedTuple):
    section: str
    key: str
    setting: str
    default: int
    """What TauriTavern takes when the key is absent."""
    least: int
    most: int


LIMITS = [
    Limit("context", "initialChatHistoryMessages", "initial_context", -1, -1, 10_000),
    Limit("delegation", "maxConcurrentInvocations", "max_concurrent_children", 3, 1, 16),
    Limit("delegation", "maxInvocationsPerRun", "max_children_per_run", 8, 1, 100),
    Limit("delegation", "resultBudgetTokens", "result_budget", 8_000, 200, 100_000),
    Limit("delegation", "maxHandoffDepth", "max_handoff_depth", 8, 1, 32),
    Limit("tools", "maxRounds", "max_turns", 80, 1, 10_000),
    Limit("tools", "maxCallsPerRun", "max_tool_calls", 80, 1, 1_000_000),
    Limit("skills", "maxReadCharsPerCall", "skill_chars_per_call", 20_000, 1, 1_000_000),
    Limit("skills", "maxReadCharsPerRun", "skill_chars_per_run", 80_000, 1, 10_000_000),
]


def _object(*required: str, **properties: Any) -> Schema:
    return {"type": "object", "required": list(required), "properties": properties}


WORD = {"type": "string", "pattern": r"\S"}
NAMES = {"type": "array", "items": {"type": "string"}}
COUNT = {"type": "integer", "minimum": 0}
POSITIVE = {"type": "integer", "minimum": 1}
ROOTS = subset_of(FileRoot.values)
FLAGS = [
    *["canDelegate", "canHandoff", "callable"],
    *["allowAsSubagent", "allowAsHandoffTarget", "allowNestedDelegation"],
]

SCHEMA = _object(
    *["schemaVersion", "id", "displayName", "tools", "skills", "workspace"],
    schemaVersion={"enum": [1, 2, 3, 4]},
    kind={"const": KIND},
    id=WORD,
    displayName=WORD,
    description=TEXT,
    preset=_object(mode=WORD, required=FLAG, reasoningEffort=TEXT),
    model=_object(mode=WORD, modelId=TEXT),
    run=_object(
        presentation={"enum": Presentation.values},
        directRunnable=FLAG,
        modelRetry=_object(maxRetries=COUNT, intervalMs=COUNT),
    ),
    context=_object(initialChatHistoryMessages={"type": "integer"}, includeActivatedWorldInfo=FLAG),
    delegation=_object(
        **dict.fromkeys(FLAGS, FLAG),
        allowedCallers=NAMES,
        descriptionForAgents=TEXT,
        maxConcurrentInvocations=POSITIVE,
        maxInvocationsPerRun=POSITIVE,
        resultBudgetTokens=POSITIVE,
        maxHandoffDepth=POSITIVE,
    ),
    instructions=_object(agentSystemPrompt=TEXT),
    tools=_object(
        "allow",
        allow=NAMES,
        deny=NAMES,
        maxRounds=POSITIVE,
        maxCallsPerRun=POSITIVE,
        maxCallsPerTool={"type": "object", "additionalProperties": POSITIVE},
        toolDescriptions={"type": "object"},
    ),
    skills=_object(
        "visible",
        visible=NAMES,
        deny=NAMES,
        maxReadCharsPerCall=POSITIVE,
        maxReadCharsPerRun=POSITIVE,
    ),
    workspace=_object("visibleRoots", "writableRoots", visibleRoots=ROOTS, writableRoots=ROOTS),
    plan=_object(mode=WORD, beta=FLAG),
    output=_object(artifacts={"type": "array", "items": _object("path", path=WORD)}),
)


def plain(tool: str) -> str:
    """The tool's id without the provider prefix that it has from schema 3 on."""
    return tool.strip().removeprefix("builtin:")


def visible_tools(tools: dict[str, Any]) -> list[str]:
    denied = set(map(plain, tools.get("deny", [])))
    return [tool for tool in dict.fromkeys(map(plain, tools["allow"])) if tool not in denied]
