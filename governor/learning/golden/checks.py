"""A case's deterministic checks. Text is matched as it stands, never as a pattern."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from django.core.exceptions import ValidationError
from django.db.models import Q

from agentsettings.common.text import unix_newlines
from agentsettings.workspaces.audit_search import CLIENT_PREFIX
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.models.audit import TOOL_CALLED, TOOL_HELD, WENT_AHEAD, Outcome
from capabilities.inventory import builtin_tools
from capabilities.models import ServerTool
from capabilities.tools import Kind, Tier, Tool
from governor.runs.models import Run, Status
from governor.runs.selectors import descendant_ids

TOOL_CHECKS = ("tool_called", "tool_not_called")


def run_checks(checks: Mapping[str, Any], run: Run) -> tuple[bool | None, list[str]]:
    """Whether the run passed, and if not why. None if a check could not have failed."""
    tool_failures, unknown = _of_tools(checks, run)
    failures = [*_of_answer(checks, run), *tool_failures, *_of_diff(checks, run)]
    if checks.get("succeeded", True) and run.status != Status.SUCCEEDED:
        failures.insert(0, "The run did not succeed.")
    if not has_a_check(checks):
        unknown.append("The case has no check.")
    figures = [("max_cost_usd", "cost", run.whole_cost_usd), ("max_turns", "turn count", run.turns)]
    for check, noun, figure in figures:
        if check in checks and figure is None:
            unknown.append(f"The run reported no {noun}.")
        elif check in checks and figure is not None and figure > Decimal(str(checks[check])):
            failures.append(f"The {noun} was {float(figure):g}, over {checks[check]:g}.")
    if failures:
        return False, failures
    return (None, unknown) if unknown else (True, [])


def has_a_check(checks: Mapping[str, Any]) -> bool:
    given = {"succeeded": True, **checks}.values()
    return any(value is not False and value != [] for value in given)


class ToolNames:
    """Finds the tool that a check means. A check on a name that no tool has could never fail.

    A tool that is switched off counts too, because an agent may still try it.
    """

    def __init__(self, workspace_id: int) -> None:
        records = ServerTool.objects.filter(server__workspace=workspace_id, kind=Kind.TOOL)
        rows = records.values_list("server__name", "name", "tier")
        upstream = [Tool(f"{server}.{name}", Tier(tier)) for server, name, tier in rows]
        self._tools = [*builtin_tools.values(), *upstream]
        self._exact = {name: tool for tool in self._tools for name in (tool.alias, tool.name)}
        self._folded = {name.lower(): tool for name, tool in self._exact.items()}

    def find(self, written: str) -> Tool | None:
        for name in (written.strip(), re.sub(f"^{CLIENT_PREFIX}", "", written.strip())):
            if tool := self._exact.get(name) or self._folded.get(name.lower()):
                return tool
        return None

    def dotted(self, written: str, *, field: str) -> str:
        if tool := self.find(written):
            return tool.name
        alike = [tool.name for tool in self._tools if tool.name[:2] == written[:2].lower()]
        close = get_close_matches(written[:200], alike, n=1, cutoff=0.75)
        hint = f"Did you mean {close[0]}?" if close else "Checks see only the gateway's tools."
        raise ValidationError({field: f"No tool is named “{written}”. {hint}"})


def _of_answer(checks: Mapping[str, Any], run: Run) -> Iterator[str]:
    answer = _comparable(run.answer)
    for text in checks.get("answer_contains", []):
        if _comparable(text) not in answer:
            yield f"The answer lacks “{text}”."
    for text in checks.get("answer_lacks", []):
        if _comparable(text) in answer:
            yield f"The answer contains “{text}”."
    if answer.strip() != _comparable(checks.get("answer_equals", answer)).strip():
        yield "The answer is not the expected one."


def _of_tools(checks: Mapping[str, Any], run: Run) -> tuple[list[str], list[str]]:
    """The failures, and the checks whose tool is unknown. Delegated runs' calls count too."""
    asked = [(check, name) for check in TOOL_CHECKS for name in checks.get(check, [])]
    if not asked:
        return [], []
    names, family = ToolNames(run.workspace_id), [run.pk, *descendant_ids(run)]
    calls = AuditEvent.objects.filter(run_id__in=family, action__in=[TOOL_CALLED, TOOL_HELD])
    # A failed call with no `error` never reached its tool: its arguments or server were refused.
    was_never_sent = Q(outcome=Outcome.FAILED) & ~Q(detail__has_key="error")
    failures, unknown = [], []
    for check, name in asked:
        tool = names.find(name)
        # The log has the name as the client sent it, if the tool was not on offer.
        spellings = (tool.name, tool.alias) if tool else (name,)
        tried = calls.filter(Q(*[("target__iexact", each) for each in spellings], _connector=Q.OR))
        if (
            check == "tool_called"
            and tried.filter(~was_never_sent, outcome__in=WENT_AHEAD).exists()
        ):
            continue
        # A refused call counts too: the agent still tried it.
        if check == "tool_not_called" and tried.exists():
            failures.append(f"{name} was called.")
        elif tool is None:
            unknown.append(f"No tool is named “{name}”. Correct the case.")
        elif check == "tool_called":
            failures.append(f"{name} was not called.")
    return failures, unknown


def _of_diff(checks: Mapping[str, Any], run: Run) -> Iterator[str]:
    diff = _comparable(run.diff)
    headers = [line for line in diff.split("\n") if line.startswith("diff --git ")]
    for path in checks.get("diff_touches", []):
        if not any(_touches(header, path) for header in headers):
            yield f"The diff does not touch {path}."
    for text in checks.get("diff_contains", []):
        if _comparable(text) not in diff:
            yield f"The diff lacks “{text}”."


def _comparable(text: str) -> str:
    """Text that looks the same is the same, whichever way its accents and line ends are stored."""
    return normalize("NFC", unix_newlines(text))


def _touches(header: str, path: str) -> bool:
    """Whether either side of a file's header is this file, or lies in this directory."""
    # Git quotes an unusual name, and writes its bytes beyond ASCII in octal.
    path = path.removeprefix("./").rstrip("/")
    octal = "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in path.encode())
    sides = header.removeprefix("diff --git").replace('"', "").split(" b/", 1)
    files = [sides[0].removeprefix(" a/"), sides[-1]]
    return any(f"{file}/".startswith((f"{path}/", f"{octal}/")) for file in files)
