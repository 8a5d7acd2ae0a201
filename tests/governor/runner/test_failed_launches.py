"""Launches against the real server, in which no agent gets as far as starting."""

import json
import subprocess

import pytest

from agentsettings.client.api import Api
from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.services.workspaces import project_create, project_update
from governor.runner import checkout
from governor.runner.claimed.execution import Machine, execute
from governor.runner.git import Git
from governor.runs.models import Run, Source
from governor.runs.planning.plans import Task
from governor.triggers.terminal import line_execute
from profiles.personal.services import personal_profile_create
from tests.support.cast import launch, make_profile
from tests.support.commands import agentsettings
from tests.support.runners import Claimant, make_repository


@pytest.fixture
def run(server, owner, api, tmp_path):
    make_profile(owner)
    (program := tmp_path / "claude").write_text("#!/bin/sh\n: > started")
    program.chmod(0o700)
    signed_in = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}

    def run(*options, project=(), **variables):
        variables |= signed_in | {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
        return agentsettings("run", *project, "claude", *options, cwd=tmp_path, **variables)

    return run


def test_a_launcher_that_cannot_start_fails_its_run(run, tmp_path):
    (state := tmp_path / "state").write_text("Not a folder.")

    done = run("-p", "Go.", XDG_STATE_HOME=str(state))

    assert (done.returncode, Run.objects.get().status) == (1, "failed")
    assert str(state) in Run.objects.get().status_reason
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("switch", "branch"), [("-c fix/café", "fix/café"), ("--detach", "")])
def test_a_run_reports_the_branch_that_its_cli_left_it_on(run, tmp_path, switch, branch):
    git = Git(tmp_path)
    git("init")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "A")
    git("remote", "add", "origin", "git@github.com:Acme/shop.git")
    (tmp_path / "claude").write_text(f"#!/bin/sh\ngit switch {switch}")

    run("-p", "Go.")

    assert Run.objects.values_list("repository", "branch").get() == ("github.com/acme/shop", branch)


def test_an_invalid_overlay_stops_the_launch(run, owner, tmp_path):
    project_update(owner, "default", trusted=True)
    (folder := tmp_path / ".agentsettings/profiles/helper").mkdir(parents=True)
    (folder / "overlay.json").write_text(json.dumps({"native_tools": [], "efort": "low"}))

    for options in (["--dry-run"], ["-p", "Go."]):
        done = run("--profile", "helper", *options)
        assert (done.returncode, "“efort”" in done.stderr) == (1, True), done.stderr

    assert Run.objects.get().status == "blocked"
    assert not (tmp_path / "started").exists()


def test_a_mistyped_profile_is_named(run, owner):
    named = "no enabled profile is called “hepler”. Did you mean “helper”"

    assert named in run("--profile", "hepler", "-p", "Go.").stderr
    with pytest.raises(Forbidden, match=named):
        line_execute(owner, "run default claude --profile hepler -p Go.", Source.TERMINAL)


def test_a_personal_profile_is_launched_by_its_handle(run, owner):
    shared = owner.workspace.profiles.get(slug="helper")
    personal_profile_create(owner, shared, {"name": "Quick"})

    assert "Did you mean “me/quick”" in run("--profile", "quick", "-p", "Go.").stderr
    assert "me/quick (made from helper)" in run("--profile", "me/quick", "-p", "Go.").stderr


def test_what_follows_two_dashes_reaches_the_cli_unless_it_would_undo_the_profile(
    run, owner, tmp_path
):
    (tmp_path / "claude").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > given')
    make_profile(owner, "Fixed", model_policy="fixed", fixed_model="claude-opus-5-5")

    refused = run("--profile", "fixed", "-p", "Go.", "--", "--model", "haiku")
    assert (refused.returncode, Run.objects.count()) == (2, 0)
    assert "--model haiku cannot be passed on" in refused.stderr

    run("-p", "Go.", "--", "--model", "haiku", "--name", "a $b")
    given = (tmp_path / "given").read_text().splitlines()
    assert (given[-2:], "--model=haiku" in given) == (["--name", "a $b"], True)
    assert Run.objects.get().plan["model"] == "haiku"


def test_the_project_is_the_checkouts_and_no_other(run, owner, tmp_path):
    project_create(owner, name="shop", repository="https://git.example/acme/shop")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    origin = ["git", "remote", "add", "origin", "git@git.example:acme/shop.git"]
    subprocess.run(origin, cwd=tmp_path, check=True)

    refused = run("-p", "Go.", project=["default"])
    assert (refused.returncode, "shop" in refused.stderr, Run.objects.count()) == (1, True, 0)
    run("-p", "Go.")
    assert Run.objects.get().project.name == "shop"


def test_a_dry_run_says_which_other_models_a_launch_may_try(api, owner):
    def reason(**body):
        plan = api.post("/runs/plan", {"project": "default", "profile": "helper", **body}).json()
        return plan["model"], plan["model_reason"]

    make_profile(owner, candidate_models=["claude-sonnet-5-5", "claude-opus-5-5"])

    for model, why in (reason(interactive=True), reason(prompt="Go.")):
        assert model == "claude-sonnet-5-5"
        assert "a headless run (-p) may try claude-opus-5-5" in why
    assert reason(model="claude-opus-5") == ("claude-opus-5", "The task named it.")


def test_a_credential_in_a_failures_reason_is_masked(api, owner):
    report = {"status": "failed", "reason": f"Bad key ghp_{'a1' * 18}"}
    ended = api.post(f"/runs/{launch(owner).run.pk}/finish", report).json()
    assert ended["status_reason"] == "Bad key [redacted]"


def test_a_runner_reports_an_invalid_overlay_and_carries_on(server, owner, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(checkout, "read_overlay", lambda *_: {"overlay": '{"efort": 1}'})
    project_update(owner, "default", repository=str(make_repository(tmp_path / "o")), trusted=True)
    launch(owner, make_profile(owner), task=Task("Work."), queue=True)
    claim = Claimant(owner).claim()

    run = execute(Api(server, claim["claim_token"]), claim, Machine())

    assert (run["status"], "“efort”" in run["status_reason"]) == ("blocked", True)
