"""Explaining a call, replaying a rule, and the command that tests rules."""

from datetime import timedelta

import pytest
from click.testing import CliRunner
from django.utils import timezone

from agentsettings.cli import main
from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.scripts.services import script_create
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_as_json, footprint_of
from profiles.rules import replay
from profiles.rules.services import rule_create
from tests.support.api import Api
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile

NO_RM = {"name": "no-rm", "effect": "deny", "tools": ["native.shell"], "when": {"commands": ["rm"]}}
NO_SALARIES = {
    "effect": "deny",
    "tools": ["memory.search"],
    "when": {"arguments": {"query": ["salar*"]}},
}
CASES = """\
# Our policy — in brief
- {profile: coder, tool: native.shell, arguments: {command: ls}, expect: allow}
- profile: coder
  tool: native.read
  arguments:
    path: .env
  expect: deny
  rule: dotenv-files
"""


def explain(api, tool, profile="coder", project=None, **arguments):
    call = {"tool": tool, "arguments": arguments, "project": project}
    reply = api.post(f"/profiles/{profile}/explain", call)
    return (
        (reply.json()["effect"], reply.json()["rule"])
        if reply.status_code == 200
        else reply.status_code
    )


def log(run, tool, arguments, outcome="allowed", days_ago=0, action="tool.called", **detail):
    if tool.startswith("native."):
        detail["footprint"] = footprint_as_json(footprint_of(tool, arguments, Machine()))
    run.workspace.audit_events.create(
        actor=run.person.email,
        action=action,
        target=tool,
        outcome=outcome,
        detail={"arguments": arguments, **detail},
        run_id=run.pk,
        profile_id=run.profile_id,
        created_at=timezone.now() - timedelta(days=days_ago),
    )


def test_a_reader_is_told_which_rule_decides(owner, member):
    project_create(owner, name="shop")
    rule_create(owner, NO_RM | {"project": "shop"})
    rule_create(owner, NO_SALARIES | {"name": "salaries"})
    api = Api(member, Scope.READ)
    audited = owner.workspace.audit_events.count()
    assert explain(api, "native.shell", command="rm a", project="shop") == ("deny", "no-rm")
    assert explain(api, "native.shell", command=["rm", "a b"], project="shop")[1] == "no-rm"
    assert explain(api, "native.shell", command="rm a")[0] == "allow"
    assert explain(api, "memory__search", query="salaries") == ("deny", "salaries")
    for spelling in ("path", "file_path", "absolute_path"):
        assert explain(api, "native.read", **{spelling: ".env"}) == ("deny", "dotenv-files")
    assert explain(api, "native.read", path="a", file_path=".env")[0] == "deny"
    assert explain(api, "gh.nothing") == ("deny", "no such tool")
    assert explain(api, "native.read", pth=".env") == explain(api, "native.bash") == 422
    assert explain(api, "native.shell", command="ls", project="nowhere") == 404
    assert owner.workspace.audit_events.count() == audited


def test_a_script_is_explained_by_its_own_tier(owner, api):
    make_profile(owner, capability_allowlist=["supacloud.full"])
    script_create(owner, name="ship", body="true", tier="deploy")
    assert explain(api, "script.run", "helper", name="ship")[0] == "ask"
    assert explain(api, "script.run", "helper", name="other")[0] == "deny"


def test_a_replay_counts_each_recent_call_once_and_says_whose(owner, member, outsider, api):
    ours, theirs, elsewhere = (launch(actor).run for actor in (owner, member, outsider))
    salaries = {"query": "salaries"}
    log(ours, "memory.search", salaries, days_ago=31)
    log(elsewhere, "memory.search", salaries)
    log(ours, "memory.search", {"query": "lunch"})
    log(ours, "memory.search", '{"query": "salaries, cut sh')
    log(ours, "memory.search", {"withheld": "It concerns personal memory."})
    log(ours, "memory.search", salaries, "approved", action="tool.held", decision=1)
    log(ours, "memory.search", salaries)
    for _ in range(2):
        log(theirs, "memory.search", salaries, "held", action="tool.held", decision=2)
    log(theirs, "memory.search", {"query": "salary"})

    found = api.post("/rules/replay", NO_SALARIES | {"mode": "off"}).json()
    examples = found.pop("examples")
    assert found == {
        "matched": 3,
        "people": {"member@example.com": 2, "owner@example.com": 1},
        "went_ahead": 2,
        "examined": 6,
        "unjudged": 2,
        "stopped_early": False,
    }
    assert (examples[0]["arguments"], examples[0]["run_id"]) == ({"query": "salary"}, theirs.pk)
    assert Api(member).post("/rules/replay", NO_SALARIES).status_code == 403


def test_a_replay_keeps_to_the_rules_scope_and_sees_inside_commands(owner, api, profile):
    project_create(owner, name="shop")
    for run in (launch(owner), launch(owner, profile), launch(owner, profile, project="shop")):
        log(run.run, "native.shell", {"command": "cat notes.txt"})
    rule = {"effect": "ask", "tools": ["native.read"], "when": {"paths": ["notes.txt"]}}
    scopes = [{}, {"profile": "helper"}, {"project": "shop"}]
    assert [api.post("/rules/replay", rule | s).json()["matched"] for s in scopes] == [3, 2, 1]


@pytest.mark.parametrize(("limit", "matched"), [("MOST_CALLS", 5), ("REACH", 2)])
def test_a_replay_of_a_long_log_stops_and_says_so(owner, api, monkeypatch, limit, matched):
    monkeypatch.setattr(replay, limit, 5)
    monkeypatch.setattr(replay, "AT_A_TIME", 2)
    run = launch(owner).run
    log_calls(run, "task.list", 6)
    log_calls(run, "memory.search", 3)
    found = api.post("/rules/replay", {"effect": "deny", "tools": ["task.*"]}).json()
    assert (found["matched"], found["stopped_early"]) == (matched, True)
    assert api.post("/rules/replay", {"effect": "deny", "tools": ["gh.*"]}).json()["examined"] == 0


@pytest.fixture
def command(server, api):
    def run(*arguments, given=None):
        environment = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        result = CliRunner().invoke(main, arguments, input=given, env=environment)
        return result.exit_code, result.output

    return run


def test_the_command_reads_files_as_people_save_them_and_names_each_difference(command):
    for saved in (CASES.encode("utf-8-sig"), CASES.encode("utf-16"), CASES.replace("\n", "\r\n")):
        assert command("rules", "test", "-", given=saved) == (0, "2 passed, 0 failed.\n")
    wrong = CASES.replace("dotenv-files", "other").replace("{profile: coder", "{profile: nobody")
    assert command("rules", "test", "-", given=wrong) == (
        1,
        "FAIL line 2: native.shell under nobody: There is no such profile in this workspace.\n"
        "FAIL line 3: native.read under coder: expected deny by other, got deny (dotenv-files)\n"
        "0 passed, 2 failed.\n",
    )
    code, output = command(
        "rules", "test", "-", given="- {profile: coder, tool: a.b, expect: deny}"
    )
    assert (code, "no such tool" in output) == (0, True)

    assert command("pause", "Key", "leaked") == (0, "Acme is paused: Key leaked\n")
    assert "paused: Key leaked" in command("rules", "test", "-", given=CASES)[1]
    harmless = "- {profile: coder, tool: run.context, expect: deny}"
    assert "no rule was tried" in command("rules", "test", "-", given=harmless)[1]
    assert command("unpause") == (0, "Acme is not paused.\n")
    assert command("rules", "test", "-", given=CASES)[0] == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "must be a list"),
        (CASES.encode("cp1252"), "not UTF-8"),
        (CASES.replace("  expect: deny", "\texpect: deny"), "Line 7 is not valid YAML"),
        (CASES + "  expect: allow", "Line 9: Give each key once"),
        (CASES.replace("  arguments", "  args"), "Line 3: “args” is not one of"),
        (CASES.replace("deny", "no"), "not “no”"),
        (CASES.replace(".env", "!!binary aGk="), "Line 6: Put a value"),
        ("- &a {b: *a}", "nested too deeply"),
        ("[" * 5000, "nested too deeply"),
        ("#" * 2**21, "over 1 MB"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_read_is_not_a_pass(content, cause):
    result = CliRunner().invoke(main, ["rules", "test", "-"], input=content)
    assert (result.exit_code, cause in result.output) == (2, True), result.output
