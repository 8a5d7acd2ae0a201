"""Cases from JSON Lines. A line finds its case by name, so importing again changes nothing."""

import json
from dataclasses import dataclass
from hashlib import sha256

from django.core.exceptions import ValidationError

from agentsettings.errors import Refusal, explain
from agentsettings.text import one_line, unix_newlines
from agentsettings.validation import require_schema, require_storable
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.services.projects import DEFAULT_PROJECT
from governor.learning.golden.cases import case_save
from governor.learning.golden.models import Case
from governor.learning.golden.tool_names import ToolNames
from profiles.models import Profile

MAX_BYTES = 2_000_000
MAX_LINES = 1000
LINE = {
    "type": "object",
    "required": ["prompt"],
    "additionalProperties": False,
    "properties": {"checks": {"type": "object"}}
    | {name: {"type": "string"} for name in ("name", "project", "prompt", "rubric")},
}


@dataclass(frozen=True)
class Imported:
    line: int
    status: str
    detail: str
    """The case's name, or why the line failed."""


def cases_import(actor: Actor, profile: Profile, content: bytes) -> list[Imported]:
    names: set[str] = set()
    report = []
    lines = _lines(content)
    with writing(actor, Right.MANAGE):
        tools = ToolNames(actor.workspace.pk)
        for number, line in lines:
            try:
                report.append(Imported(number, *_import(actor, profile, line, names, tools)))
            except (Refusal, ValidationError) as refusal:
                report.append(Imported(number, "failed", explain(refusal)))
    return report


def _lines(content: bytes) -> list[tuple[int, str]]:
    if len(content) > MAX_BYTES:
        raise ValidationError(f"The limit is {MAX_BYTES:,} bytes.")
    try:
        text = unix_newlines(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValidationError("The file is not UTF-8. Save it as UTF-8 and try again.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not 0 < len(lines) <= MAX_LINES:
        raise ValidationError(f"The file has {len(lines):,} lines. It needs 1 to {MAX_LINES:,}.")
    return lines


def _import(
    actor: Actor, profile: Profile, line: str, names: set[str], tools: ToolNames
) -> tuple[str, str]:
    try:
        given = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValidationError(f"Invalid JSON at column {error.colno}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise ValidationError("Invalid JSON: too deeply nested, or too long a number.") from None
    require_storable(given)
    require_schema(given, LINE)
    name = one_line(given.get("name", "")) or _name_for(given["prompt"])
    if name in names:
        raise ValidationError(f"An earlier line is also called “{name}”.")
    case = profile.cases.filter(name=name).first() or Case(profile=profile)
    status = "updated" if case.pk else "created"
    values = {"project": DEFAULT_PROJECT, "checks": {}, "rubric": ""} | given | {"name": name}
    has_changed = case_save(actor, case, tools, **values)
    names.add(name)
    return status if has_changed else "unchanged", name


def _name_for(prompt: str) -> str:
    """The digest keeps apart prompts that begin alike."""
    return f"{one_line(prompt)[:60].strip()} ({sha256(prompt.encode()).hexdigest()[:8]})"
