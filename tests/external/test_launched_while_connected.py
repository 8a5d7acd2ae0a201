"""`agentsettings run` on a connected machine, where Claude Code runs both our hooks."""

import json

import pytest

from governor.runner.everyday.helper import control
from governor.runner.hooks.program import FAILED
from tests.support.agents import agent_environment
from tests.support.laptops import Laptop
from tests.support.models import MockModel, call, say

pytestmark = pytest.mark.external


def test_it_is_one_run_and_a_client_that_its_agent_starts_is_another(deployed, model, tmp_path):
    tools = {"native_tools": ["read", "edit", "shell"], "autonomy_level": "autonomous"}
    slug = deployed.post("/profiles", name="Launched", persona="Be terse.", **tools)["slug"]
    deployed.post(f"/profiles/{slug}/promote")
    variables = agent_environment(tmp_path / "home", model.url)
    with (
        Laptop(tmp_path, deployed.url, deployed.token, **variables) as laptop,
        MockModel([call("Bash", command="cat .env"), say("Done.")]) as other,
    ):
        inner = f"ANTHROPIC_BASE_URL={other.url} claude -p Look --allowedTools Bash"
        model.script = [call("Bash", command=inner), say("Done.")]

        done = laptop.connect("claude").agentsettings("run", "default", "claude", "-p", "Work.")

        assert done.returncode == 0, done.stderr
        control.status(laptop.folder, laptop.checkout)

    assert other.requests, model.requests[-1].results
    assert "dotenv-files" in str(other.requests[-1].results)
    session, launched = deployed.everything("/runs")
    rows = [row for row in deployed.everything("/audit") if row["action"] == "tool.called"]
    assert session["source"] == "session" != launched["source"]
    assert [(row["run_id"], row["outcome"]) for row in rows] == [
        (session["id"], "denied"),
        (launched["id"], "allowed"),
    ]


def test_a_rule_that_locks_the_machines_hook_away_stops_only_the_inner_client(
    deployed, model, tmp_path
):
    tools = {"native_tools": ["read", "shell"], "autonomy_level": "autonomous"}
    slug = deployed.post("/profiles", name="Locked", **tools)["slug"]
    when = {"paths": ["~/.local/share/**"]}
    deployed.post("/rules", name="no-data", effect="deny", tools=["native.read"], when=when)
    variables = agent_environment(tmp_path / "home", model.url)
    with Laptop(tmp_path, deployed.url, deployed.token, **variables) as laptop:
        model.script = [call("Bash", command="claude -p Look"), say("Done.")]
        laptop.connect("claude").agentsettings("run", "claude", "--profile", slug, "-p", "Work.")

    [_, last] = model.requests
    assert FAILED in last.results[0]


def test_a_run_whose_prompt_a_hook_blocks_has_failed(developer, model):
    hook = {"type": "command", "command": "echo Not today >&2; exit 2"}
    (developer.home / ".claude").mkdir()
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    (developer.home / ".claude/settings.json").write_text(json.dumps(settings))

    run = developer.run("claude").run

    assert (run["status"], model.requests) == ("failed", [])
    assert "Not today" in run["status_reason"]
