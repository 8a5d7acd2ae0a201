"""`agentsettings rules test`: the server says what it would decide, and nothing is run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import click

from agentsettings.client.api import Api, Refused
from agentsettings.common.autonomy import NO_SUCH_TOOL, Effect
from agentsettings.common.characters import printable
from agentsettings.common.yaml_lists import Entry, read_entries

REQUIRED = ("profile", "tool", "expect")
KEYS = (*REQUIRED, "arguments", "project", "rule", "name")
PAUSED = "the workspace is paused"


class BadFile(click.ClickException):
    exit_code = 2  # A difference is 1.


@dataclass(frozen=True)
class Case:
    line: int
    profile: str
    tool: str
    expect: str
    arguments: dict[str, Any]
    project: str | None = None
    rule: str | None = None
    """The rule that must decide, if it matters which."""
    name: str | None = None


def run_tests(content: bytes) -> bool:
    """Prints each difference, then the totals. True if there was none."""
    try:
        cases = [_case(entry) for entry in read_entries(content)]
    except ValueError as error:
        raise BadFile(printable(str(error))) from None
    api, failed = Api(), 0
    for case in cases:
        for label, text in _findings(api, case):
            failed += label == "FAIL"
            what = f"{case.name or case.tool} under {case.profile}"
            click.echo(printable(f"{label} line {case.line}: {what}: {text}"))
    click.echo(f"{len(cases) - failed} passed, {failed} failed.")
    return not failed


def _case(entry: Entry) -> Case:
    values = {key: value for key, value in entry.values.items() if value is not None}
    arguments = values.pop("arguments", {})
    texts = {key: str(value).strip() for key, value in values.items()}
    if unknown := [str(key) for key in values if key not in KEYS]:
        problem = f"“{unknown[0]}” is not one of {', '.join(KEYS)}."
    elif missing := [key for key in REQUIRED if not texts.get(key)]:
        problem = f"It needs {' and '.join(missing)}."
    elif texts["expect"].lower() not in list(Effect):
        problem = f"expect must be allow, ask or deny, not “{texts['expect']}”."
    elif not isinstance(arguments, dict):
        problem = "Write arguments as a mapping, such as {command: git status}."
    else:
        texts |= {key: texts[key].lower() for key in ("expect", "profile")}
        return Case(entry.line, arguments=arguments, **texts)
    raise ValueError(f"Line {entry.line}: {problem}")


def _findings(api: Api, case: Case) -> Iterator[tuple[str, str]]:
    call = {"tool": case.tool, "arguments": case.arguments, "project": case.project}
    try:
        verdict = api.post(f"/profiles/{quote(case.profile, safe='')}/explain", json=call)
    except Refused as refusal:
        if refusal.status in {401, 403}:
            raise
        yield "FAIL", refusal.message
        return
    if verdict["effect"] != case.expect or case.rule not in {None, verdict["rule"]}:
        expected = f"{case.expect} by {case.rule}" if case.rule else case.expect
        yield "FAIL", f"expected {expected}, got {verdict['effect']} ({verdict['rule']})"
    elif verdict["rule"] == NO_SUCH_TOOL:
        yield "NOTE", "it is denied only because the workspace has no such tool"
    elif verdict["rule"].startswith(PAUSED):
        yield "NOTE", f"no rule was tried, because {PAUSED}"
