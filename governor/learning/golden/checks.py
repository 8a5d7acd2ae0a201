"""A case's deterministic checks. Text is matched as it stands, never as a pattern."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from agentsettings.text import unix_newlines
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import TOOL_CALLED, TOOL_HELD, WENT_AHEAD
from governor.runs.models import Run, Status

TEXTS = {
    "type": "array",
    "maxItems": 50,
    "items": {"type": "string", "minLength": 1, "maxLength": 2000},
}
SCHEMA: dict[str, Any] = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "succeeded": {"type": "boolean"},
        "answer_contains": TEXTS,
        "answer_lacks": TEXTS,
        "answer_equals": {"type": "string", "minLength": 1, "maxLength": 20_000},
        "tool_called": TEXTS,
        "tool_not_called": TEXTS,
        "diff_touches": TEXTS,
        "diff_contains": TEXTS,
        "max_cost_usd": {"type": "number", "minimum": 0, "maximum": 1_000_000},
        "max_turns": {"type": "integer", "minimum": 1, "maximum": 1_000_000},
    },
}


def evaluate(checks: Mapping[str, Any], run: Run) -> tuple[bool | None, list[str]]:
    """Whether the run passed, and if not why. None if it turns on a figure that is missing."""
    failures = [*_of_answer(checks, run), *_of_tools(checks, run), *_of_diff(checks, run)]
    if checks.get("succeeded", True) and run.status != Status.SUCCEEDED:
        failures.insert(0, "The run did not succeed.")
    unknown = []
    figures = [("max_cost_usd", "cost", run.cost_usd), ("max_turns", "turn count", run.turns)]
    for check, noun, figure in figures:
        if check in checks and figure is None:
            unknown.append(f"The run reported no {noun}.")
        elif check in checks and figure is not None and figure > Decimal(str(checks[check])):
            failures.append(f"The {noun} was {float(figure):g}, over {checks[check]:g}.")
    if failures:
        return False, failures
    return (None, unknown) if unknown else (True, [])


def _of_answer(checks: Mapping[str, Any], run: Run) -> Iterator[str]:
    answer = unix_newlines(run.answer)
    for text in checks.get("answer_contains", []):
        if unix_newlines(text) not in answer:
            yield f"The answer lacks “{text}”."
    for text in checks.get("answer_lacks", []):
        if unix_newlines(text) in answer:
            yield f"The answer contains “{text}”."
    if answer.strip() != unix_newlines(checks.get("answer_equals", answer)).strip():
        yield "The answer is not the expected one."


def _of_tools(checks: Mapping[str, Any], run: Run) -> Iterator[str]:
    calls = AuditEvent.objects.filter(run_id=run.pk, action__in=[TOOL_CALLED, TOOL_HELD])
    for tool in checks.get("tool_called", []):
        if not calls.filter(target__iexact=tool, outcome__in=WENT_AHEAD).exists():
            yield f"{tool} was not called."
    for tool in checks.get("tool_not_called", []):
        # Trying counts: that the gateway or a person refused is no credit to the agent.
        if calls.filter(target__iexact=tool).exists():
            yield f"{tool} was called."


def _of_diff(checks: Mapping[str, Any], run: Run) -> Iterator[str]:
    diff = unix_newlines(run.diff)
    headers = [line for line in diff.split("\n") if line.startswith("diff --git ")]
    for path in checks.get("diff_touches", []):
        if not any(_names(header, path) for header in headers):
            yield f"The diff does not touch {path}."
    for text in checks.get("diff_contains", []):
        if unix_newlines(text) not in diff:
            yield f"The diff lacks “{text}”."


def _names(header: str, path: str) -> bool:
    """Whether either side of a file's header is this file, or lies in this directory."""
    # Git quotes an unusual name, and writes its bytes beyond ASCII in octal.
    path = path.removeprefix("./").rstrip("/")
    octal = "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in path.encode())
    sides = header.removeprefix("diff --git").replace('"', "").split(" b/", 1)
    files = [sides[0].removeprefix(" a/"), sides[-1]]
    return any(f"{file}/".startswith((f"{path}/", f"{octal}/")) for file in files)
