"""Which runs a runner takes when it has no sandbox."""

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from governor.runner import isolation, terminal
from governor.runner.claimed import claiming
from governor.runs.delegation import Request, batch_start
from governor.runs.planning.plans import Task
from profiles.rules.services import rule_create
from tests.support.cast import launch, make_profile
from tests.support.locks import deny
from tests.support.pages import text
from tests.support.runners import Bearer, Claimant

SHELL = {"native_tools": ["read", "edit", "shell"]}
SERVES = {"post_flight_checks": [{"kind": "visual_verify", "serve_command": "npm start"}]}


def queue(owner, name, **values):
    return launch(owner, make_profile(owner, name, **values), task=Task("Work."), queue=True).run


@pytest.mark.parametrize("values", [SHELL, SERVES])
@pytest.mark.parametrize("able", ["isolates", "unisolated"])
def test_a_run_that_executes_code_waits_for_a_runner_that_may_take_it(owner, pages, values, able):
    risky, plain = queue(owner, "Risky", **values), queue(owner, "Plain")
    bare = Claimant(owner, isolates=False)

    assert bare.claim()["id"] == plain.pk
    assert bare.claim() is None
    assert "or be started with --unisolated" in text(pages.get("run", risky.pk))

    bare.description[able] = True
    assert bare.claim()["id"] == risky.pk


@pytest.mark.parametrize("denied", [{"paths": ["/vault/"]}, {"hosts": ["rival.example"]}])
def test_a_run_that_an_admins_rule_locks_waits_for_a_sandbox(owner, denied):
    rule_create(owner, deny(when=denied))
    run = queue(owner, "Plain")

    assert Claimant(owner, isolates=False).claim() is None
    assert Claimant(owner).claim()["id"] == run.pk


@pytest.mark.parametrize(("options", "status"), [([], "queued"), (["--unisolated"], "running")])
def test_the_command_takes_a_shell_with_no_sandbox_only_when_told_to(
    server, owner, monkeypatch, options, status
):
    run = queue(owner, "Risky", **SHELL)
    monkeypatch.setattr(isolation, "working_bubblewrap", lambda options: None)
    monkeypatch.setattr(claiming.shutil, "which", lambda program: program)
    monkeypatch.setattr(claiming, "execute", lambda *_: None)
    monkeypatch.setattr(terminal, "conclude", lambda run: None)
    variables = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": Claimant(owner).token}

    result = CliRunner().invoke(main, ["runner", "--once", *options], env=variables)

    run.refresh_from_db()
    assert (result.exit_code, run.status) == (0, status), result.output
    assert "runs are not isolated" in result.output


def test_delegating_does_not_bring_a_shell_to_a_runner_with_no_sandbox(owner):
    make_profile(owner, "Builder", allow_as_subagent=True, **SHELL)
    parent = queue(owner, "Lead", can_delegate=True)
    holder = Bearer(Claimant(owner, isolates=False).claim()["claim_token"])
    parent.refresh_from_db()
    batch_start(owner, parent, [Request("build", "builder", "Build.")], [])

    assert holder.post(f"/runs/{parent.pk}/children/claim").status_code == 204
    assert Claimant(owner).claim()["id"] == parent.children.get().pk
