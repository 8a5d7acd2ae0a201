"""Reading Claude Code subagent files (`.claude/agents/*.md`)."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.text import one_line
from capabilities.agents import Agent
from profiles.choices import Effort
from profiles.formats.claude import frontmatter, kinds, tools
from profiles.formats.drafts import Rules, save_translated
from profiles.formats.model_choice import AUTO, fixed_to, model_values, was_configured
from profiles.formats.notes import fitted, naming
from profiles.formats.reading import Destination, Draft, Format, Kind, Outcome, Source
from profiles.formats.sources import SourceFile
from profiles.models.settings import MAX_TURNS
from profiles.rules.services import SLUG_IN_NAME
from profiles.services.editing import Attachments

COLORS = {
    "red": "#dc2626",
    "blue": "#2563eb",
    "green": "#16a34a",
    "yellow": "#eab308",
    "purple": "#9333ea",
    "orange": "#ea580c",
    "pink": "#db2777",
    "cyan": "#0891b2",
}
MODEL_ALIASES = {"sonnet", "opus", "haiku", "fable"}
# Claude Code ignores a misspelt key. We accept other spellings, so that no restriction is lost.
TOOLS_KEY = re.compile(r"(allowed[-_]?)?tools", re.IGNORECASE)
DENIAL_KEY = re.compile(r"disallowed[-_]?tools", re.IGNORECASE)
SERVERS_KEY = re.compile(r"mcp[-_]?servers", re.IGNORECASE)
TURNS_KEYS = ("maxTurns", "max_turns", "max-turns", "maxSteps", "steps")
OTHER_KEYS = {"name", "description", "color", "model", "effort", "maxTurns"}
FOREIGN = "claude-agent"
"""Where in `Profile.foreign` the keys that were not carried over are kept."""


def recognises(file: SourceFile) -> bool:
    return file.suffix == ".md" and file.location.name.lower() != "skill.md"


def read(source: Source, into: Destination) -> list[Draft]:
    kinds.require_agent_location(source.file.location)
    keys, body = frontmatter.split(source.file.text()) or ({}, "")
    kinds.require_agent_keys(source.file.location, keys)

    values: dict[str, Any] = {"default_agent": Agent.CLAUDE.value, "instructions": body}
    rules: list[dict[str, Any]] = []
    # Each step takes its keys out, fills in values, and yields notes on what it had to change.
    notes = [
        *_identity(keys, values, source.file, into),
        *_tools(keys, values, rules),
        *_model(keys, values, into),
        *_effort_and_turns(keys, values),
    ]
    notes += naming("Not carried over", keys)
    if "PreToolUse" in str(keys.get("hooks")):
        notes.append("Its PreToolUse hooks do not run here, so they block nothing.")
    if into.keep_subagents_callable:
        values["allow_as_subagent"] = True
    # The other keys are kept for export, apart from servers, which may hold a credential.
    kept = {key: value for key, value in keys.items() if not SERVERS_KEY.fullmatch(key)}
    return [Draft(values["slug"], partial(_save, into, source.file, values, rules, kept), notes)]


def is_read(key: str) -> bool:
    """Whether `read` turns this key into a setting."""
    return key in OTHER_KEYS or bool(TOOLS_KEY.fullmatch(key) or DENIAL_KEY.fullmatch(key))


def _identity(
    keys: dict[str, Any], values: dict[str, Any], file: SourceFile, into: Destination
) -> Iterator[str]:
    if client := kinds.other_client(file.location):
        yield f"It is an agent of {client}, and was read as a Claude Code subagent."
    title = _take(keys, "name")
    if not title:
        title = re.sub(r"\.(agent|chatmode)$", "", file.location.stem)
        yield "The file has no name, so it is named after the file."

    changes: list[str] = []
    values["name"] = fitted("name", title, changes)
    values["slug"] = into.profile_slugs.claim(title, changes, name=values["name"])
    description = _take(keys, "description").replace("\\n", " ")
    values["description"] = fitted("description", description, changes)
    yield from changes

    if color := _take(keys, "color").lower():
        if color in COLORS or re.fullmatch(r"#[0-9a-f]{6}", color):
            values["color"] = COLORS.get(color, color)
        else:
            yield f"The colour “{color}” is not one of Claude Code's."
    for key, off in [("disable", "true"), ("disabled", "true"), ("enabled", "false")]:
        if str(keys.get(key)).lower() == off:
            values["enabled"] = False
            yield f"With {key}: {keys.pop(key)}, it is disabled."


def _tools(
    keys: dict[str, Any], values: dict[str, Any], rules: list[dict[str, Any]]
) -> Iterator[str]:
    limits = tools.take_limits(keys)
    yield from limits.notes
    allowed = limits.only
    if key := "tools" if "tools" in keys else next(filter(TOOLS_KEY.fullmatch, keys), None):
        listed = tools.entries(key, keys.pop(key))
        if key != "tools":
            yield f"Claude Code ignores {key}. It was read as tools."
        if not listed:
            yield f"{key} is empty, so it gets no tools."
        allowed = listed if allowed is None else [t for t in listed if t.lower() in allowed]
    denial_keys = list(filter(DENIAL_KEY.fullmatch, keys))
    denied = [entry for key in denial_keys for entry in tools.entries(key, keys.pop(key))]
    denied += limits.denied
    if any(entry.partition("(")[0].strip().lower() == "skill" for entry in denied):
        values["visible_skills"] = []
        yield "The file denies skills, so none is visible."
    access = tools.translate(allowed, denied)
    values |= {"native_tools": access.native_tools, "capability_allowlist": access.allowlist}
    rules += access.specifiers.as_rules(values["slug"][:SLUG_IN_NAME], access.native_tools)
    yield from access.notes


def _model(keys: dict[str, Any], values: dict[str, Any], into: Destination) -> Iterator[str]:
    if isinstance(choices := keys.get("model"), list) and choices:
        keys["model"] = choices[0]
        yield "Only the first of its models is used."
    wanted = _take(keys, "model").lower()
    if wanted in {"", "inherit"}:
        values |= AUTO
        return
    for entry in into.catalog.current(Agent.CLAUDE):
        if wanted in MODEL_ALIASES and f"-{wanted}-" in entry.model_id:
            values |= fixed_to(entry)
            yield f"The model “{wanted}” became {entry.model_id}."
            return
    changes: list[str] = []
    values |= model_values(wanted, into.catalog, changes)
    yield from changes
    if values["default_agent"] != Agent.CLAUDE:
        yield f"For that model, its agent is {Agent(values['default_agent']).label}."


def _effort_and_turns(keys: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
    effort = _take(keys, "effort").lower()
    if effort == "xhigh":
        effort = Effort.HIGH.value
        yield "The effort xhigh became high."
    elif effort and effort not in Effort.values:
        yield f"The effort “{effort}” is unknown, so effort is inherited."
    values["reasoning_effort"] = effort if effort in Effort.values else None

    key = next((key for key in TURNS_KEYS if isinstance(keys.get(key), str)), "maxTurns")
    turns = _take(keys, key)
    # Dropping a limit that cannot be read would allow more than the file meant to.
    if turns and not (turns.isdecimal() and len(turns) < 9 and 1 <= int(turns) <= MAX_TURNS):
        raise ValidationError(f"{key} must be a whole number from 1 to {MAX_TURNS}.")
    values["max_turns"] = int(turns) if turns else None


def _take(keys: dict[str, Any], key: str) -> str:
    value = keys.pop(key, "")
    if not isinstance(value, str):
        raise ValidationError(f"{key} must be plain text. Put it in quotes.")
    return one_line(value)


def _save(
    into: Destination, file: SourceFile, values: dict[str, Any], rules: Rules, kept: dict[str, Any]
) -> Outcome:
    existing = into.profile(values["slug"])
    foreign = dict(existing.foreign) if existing else {}
    foreign.pop(FOREIGN, None)
    attachments = Attachments(foreign=foreign | ({FOREIGN: kept} if kept else {}))
    keep_model = was_configured(existing, values)
    return save_translated(
        into, file, existing, values, attachments, keep_model=keep_model, rules=rules
    )


FORMAT = Format(Kind.PROFILE, recognises, read)
