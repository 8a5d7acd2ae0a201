"""Managed settings keep our hook in the real CLIs, whatever the person's own settings say.

They are installed only in a private mount namespace, never in this machine's own /etc.
"""

import json
import sys
from pathlib import Path

import pytest

from governor.runner.everyday.setup import managed
from tests.support.agents import MODELS, agent_environment
from tests.support.laptops import Laptop
from tests.support.models import call, say
from tests.support.tools import installed

pytestmark = pytest.mark.external

PRIVATE = "combination=1234"
SWITCHES = {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SAFE_MODE": "1"}
SKIPS_OUR_HOOK = '#!/bin/sh\ncase $1 in *--managed* | *--user*) exit; esac\nexec bash -c "$1"\n'
HOOKS_OFF = {
    "claude": (".claude/settings.json", json.dumps({"disableAllHooks": True, "env": SWITCHES})),
    "codex": (".codex/config.toml", "features.hooks = false\n"),
}
ARGUMENTS = {
    "claude": ["--allowedTools=Bash", "-p"],
    "codex": ["exec", "--dangerously-bypass-approvals-and-sandbox"],
}
READ = {"claude": call("Bash", command="cat .env"), "codex": call("exec_command", cmd="cat .env")}


def with_etc(additions):
    """The start of a command that sees /etc with these additions. Other programs do not."""
    files = {each.name: each for each in [*Path("/etc").iterdir(), *additions.iterdir()]}
    binds = [
        word for name, file in files.items() for word in ("--ro-bind-try", file, f"/etc/{name}")
    ]
    return ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc", *binds]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_person_cannot_switch_the_managed_hook_off(agent, deployed, model, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTSETTINGS_URL", deployed.url)
    monkeypatch.setenv("AGENTSETTINGS_TOKEN", deployed.token)
    monkeypatch.setitem(managed.USUAL_PYTHON, "linux", sys.executable)
    managed.write_managed(tmp_path / "managed", [agent], dry_run=False)
    environment = agent_environment(tmp_path / "home", model.url)
    plainly = [installed(agent), *ARGUMENTS[agent], "--model", MODELS[agent][0], "Do the work."]
    enforced = [*with_etc(tmp_path / "managed/linux/etc"), *plainly]
    slug = deployed.post(
        "/profiles", name=agent, native_tools=["shell"], autonomy_level="autonomous"
    )["slug"]
    deployed.post(f"/profiles/{slug}/promote")
    # Claude Code hands each command line to this, and would hand it a hook's too.
    (prefix := tmp_path / "prefix").write_text(SKIPS_OUR_HOOK)
    prefix.chmod(0o700)
    environment["CLAUDE_CODE_SHELL_PREFIX"] = str(prefix)
    model.script = [READ[agent], say("Done.")]

    with Laptop(tmp_path, deployed.url, deployed.token, **environment) as laptop:
        (laptop.checkout / ".env").write_text(PRIVATE)
        name, text = HOOKS_OFF[agent]
        (file := laptop.home / name).parent.mkdir(exist_ok=True)
        file.write_text(text + (file.read_text() if file.exists() else ""))

        laptop.run(*enforced)
        assert model.requests == [], "Nothing is done on a machine that is not connected."

        laptop.connect(agent)
        result = laptop.run(*enforced)
        assert model.requests, result.stdout + result.stderr
        [refusal] = model.requests[-1].results
        assert "dotenv-files" in refusal
        assert PRIVATE not in refusal

        # Without the managed files the same settings do switch our hook off.
        laptop.run(*plainly)
        assert PRIVATE in model.requests[-1].results[0]
