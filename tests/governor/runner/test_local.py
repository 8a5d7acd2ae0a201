"""`agentsettings run` against the real server, where no agent gets as far as starting."""

import json

import pytest

from agentsettings.workspaces.services.projects import project_update
from governor.runs.models import Run
from tests.support.cast import make_profile
from tests.support.commands import agentsettings


@pytest.fixture
def run(server, owner, api, tmp_path):
    make_profile(owner)
    (program := tmp_path / "claude").write_text("#!/bin/sh\n: > started")
    program.chmod(0o700)
    signed_in = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}

    def run(*options, **variables):
        variables |= signed_in | {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
        return agentsettings("run", "default", "claude", *options, cwd=tmp_path, **variables)

    return run


def test_a_launcher_that_cannot_start_fails_its_run(run, tmp_path):
    (state := tmp_path / "state").write_text("Not a folder.")

    done = run("-p", "Go.", XDG_STATE_HOME=str(state))

    assert (done.returncode, Run.objects.get().status) == (1, "failed")
    assert str(state) in Run.objects.get().status_reason
    assert "Traceback" not in done.stderr


def test_an_invalid_overlay_stops_the_launch(run, owner, tmp_path):
    project_update(owner, "default", trusted=True)
    (folder := tmp_path / ".agentsettings/profiles/helper").mkdir(parents=True)
    (folder / "overlay.json").write_text(json.dumps({"native_tools": [], "efort": "low"}))

    for options in (["--dry-run"], ["-p", "Go."]):
        done = run("--profile", "helper", *options)
        assert (done.returncode, "“efort”" in done.stderr) == (1, True), done.stderr

    assert Run.objects.get().status == "blocked"
    assert not (tmp_path / "started").exists()


def test_a_mistyped_profile_is_named(run):
    done = run("--profile", "hepler", "-p", "Go.")

    assert "no enabled profile is called “hepler”. Did you mean “helper”?" in done.stderr


def test_a_dry_run_says_which_other_models_a_launch_may_try(api, owner):
    def reason(**body):
        plan = api.post("/runs/plan", {"project": "default", "profile": "helper", **body}).json()
        return plan["model"], plan["model_reason"]

    make_profile(owner, candidate_models=["claude-sonnet-5-5", "claude-opus-5-5"])

    for model, why in (reason(interactive=True), reason(prompt="Go.")):
        assert model == "claude-sonnet-5-5"
        assert "a headless run (-p) may try claude-opus-5-5" in why
    assert reason(model="claude-opus-5") == ("claude-opus-5", "The task named it.")
