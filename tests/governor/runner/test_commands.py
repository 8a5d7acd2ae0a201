import subprocess
import sys

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from governor.runner import local

FROM_STANDARD_INPUT = ["run", "default", "claude", "--dry-run", "-p", "-"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_prompt_is_read_as_editors_save_it(monkeypatch, encoding, newline):
    asked = []
    monkeypatch.setattr(local, "print_plan", lambda request, *_, as_json: asked.append(request))
    CliRunner().invoke(main, FROM_STANDARD_INPUT, f"Café{newline}menu".encode(encoding))
    assert [request["prompt"] for request in asked] == ["Café\nmenu"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_prompt_in_another_encoding_is_named(encoding):
    result = CliRunner().invoke(main, FROM_STANDARD_INPUT, "Café menu".encode(encoding))
    assert (result.exit_code, "is not UTF-8 text" in result.output) == (2, True)


def test_launching_loads_neither_django_nor_the_screenshot_code():
    launching = "import sys, governor.runner.local, governor.runner.claimed.claiming"
    printed = subprocess.check_output([sys.executable, "-c", f"{launching}; print(*sys.modules)"])
    loaded = set(printed.decode().split())
    assert "governor.runner.attempts" in loaded
    assert not loaded & {"django", "governor.runner.screenshots"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Codex", (None, "codex", [])),
        ("claude codex", ("claude", "codex", [])),
        ("web claude -- --json -- x", ("web", "claude", ["--json", "--", "x"])),
    ],
)
def test_the_project_may_be_left_out(monkeypatch, line, expected):
    asked = []
    monkeypatch.setattr(local, "print_plan", lambda *given, as_json: asked.extend(given))
    CliRunner().invoke(main, ["run", "--dry-run", *line.split()])
    request, arguments = asked
    assert (request["project"], request["agent"], arguments) == expected


@pytest.mark.parametrize("line", ["", "web", "web cladue", "-- claude"])
def test_the_agent_may_not(line):
    result = CliRunner().invoke(main, ["run", *line.split()])
    assert (result.exit_code, "one of claude, codex" in result.output) == (2, True)
