"""Keeping a profile's cases, one at a time or from JSON Lines."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.core.exceptions import ValidationError

from agentsettings.common.errors import Conflict, NotFound, Refusal, explain
from agentsettings.common.text import one_line, unix_newlines
from agentsettings.common.validation import require_schema, require_storable, validate
from agentsettings.workspaces import audit
from agentsettings.workspaces.access import Actor, Right, writing
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT, project_named
from governor.learning.golden.checks import TOOL_CHECKS, ToolNames, has_a_check
from governor.learning.models import CHECKS_SCHEMA, Case, GoldenAction
from governor.runs.lifecycle.launching import MAX_PROMPT_LENGTH
from profiles.models import Profile

MAX_CASES = 200
MAX_IMPORT_BYTES = 2_000_000
MAX_IMPORT_LINES = 1000
LINE_SCHEMA = {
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


def get_case(profile: Profile, case_id: int) -> Case:
    if case := profile.cases.filter(pk=case_id).first():
        return case
    raise NotFound(f"“{profile}” has no case {case_id}.")


def case_save(actor: Actor, case: Case, tools: ToolNames | None = None, **values: Any) -> bool:
    """Returns whether anything changed. An import passes `tools`, to load them only once."""
    require_storable(values)
    with writing(actor, Right.MANAGE):
        if case.pk:  # Saving it as it was read would undo an edit, or a deletion, made since.
            get_case(case.profile, case.pk)
            case.refresh_from_db()
        if "project" in values:
            values["project"] = project_named(actor, values["project"])
        if "name" in values:
            values["name"] = one_line(values["name"])
        if "checks" in values:
            values["checks"] = _with_dotted_names(
                values["checks"], tools or ToolNames(actor.workspace.pk)
            )
        changed = [name for name, value in values.items() if getattr(case, name) != value]
        if case.pk and not changed:
            return False
        for name in changed:
            setattr(case, name, values[name])
        _require_acceptable(case)
        case.save()
        detail = {"fields": changed}
        audit.record(actor, GoldenAction.CASE_SAVED, case, detail, profile_id=case.profile_id)
    return True


def case_delete(actor: Actor, case: Case) -> None:
    with writing(actor, Right.MANAGE):
        audit.record(actor, GoldenAction.CASE_DELETED, case, profile_id=case.profile_id)
        case.delete()


def cases_import(actor: Actor, profile: Profile, content: bytes) -> list[Imported]:
    """A line finds its case by name, so importing a file again changes nothing."""
    names: set[str] = set()
    report = []
    lines = _lines(content)
    with writing(actor, Right.MANAGE):
        tools = ToolNames(actor.workspace.pk)
        for number, line in lines:
            try:
                report.append(Imported(number, *_import_line(actor, profile, line, names, tools)))
            except (Refusal, ValidationError) as refusal:
                report.append(Imported(number, "failed", explain(refusal)))
    return report


def _with_dotted_names(checks: dict[str, Any], tools: ToolNames) -> dict[str, Any]:
    require_schema(checks, CHECKS_SCHEMA)
    return checks | {
        check: [tools.dotted(name, field=check) for name in checks[check]]
        for check in TOOL_CHECKS
        if check in checks
    }


def _require_acceptable(case: Case) -> None:
    others = case.profile.cases.exclude(pk=case.pk)
    if others.count() >= MAX_CASES:
        raise Conflict(f"A golden set holds at most {MAX_CASES} cases.")
    if others.filter(name=case.name).exists():
        raise ValidationError({"name": f"There is already a case “{case.name}”."})
    for name in ("prompt", "rubric"):
        if len(getattr(case, name)) > MAX_PROMPT_LENGTH // 2:
            raise ValidationError({name: f"The limit is {MAX_PROMPT_LENGTH // 2:,} characters."})
    validate(case)
    if not has_a_check(case.checks):
        raise ValidationError("Give the case at least one check.")


def _lines(content: bytes) -> list[tuple[int, str]]:
    if len(content) > MAX_IMPORT_BYTES:
        raise ValidationError(f"The limit is {MAX_IMPORT_BYTES:,} bytes.")
    try:
        text = unix_newlines(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValidationError("The file is not UTF-8. Save it as UTF-8 and try again.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not 0 < len(lines) <= MAX_IMPORT_LINES:
        raise ValidationError(
            f"The file has {len(lines):,} lines. It needs 1 to {MAX_IMPORT_LINES:,}."
        )
    return lines


def _import_line(
    actor: Actor, profile: Profile, line: str, names: set[str], tools: ToolNames
) -> tuple[str, str]:
    try:
        given = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValidationError(f"Invalid JSON at column {error.colno}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise ValidationError("Invalid JSON: too deeply nested, or too long a number.") from None
    require_storable(given)
    require_schema(given, LINE_SCHEMA)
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
