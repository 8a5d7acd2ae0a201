"""A claimed run against the real server and a real repository, with a stand-in for the agent."""

import json

import pytest

from agentsettings.client.api import Api
from agentsettings.workspaces.services.workspaces import project_update
from governor.protocol.outcomes import Outcome
from governor.runner import work
from governor.runner.claimed import execution
from governor.runner.link import Link
from governor.runs import files
from governor.runs.lifecycle.resuming import run_follow
from governor.runs.models import Run
from governor.runs.planning.plans import Task
from governor.triggers.workflows.definitions import workflow_create
from profiles.services.lifecycle import profile_promote
from tests.support.cast import launch, make_profile
from tests.support.runners import Claimant, git, make_repository


def claimed(server, owner, **values):
    launch(owner, make_profile(owner, **values), task=Task("Work."), queue=True)
    claim = Claimant(owner).claim()
    return Api(server, claim["claim_token"]), claim


@pytest.mark.parametrize(
    ("commits", "status", "summary"), [(True, "succeeded", "Committed."), (False, "failed", "")]
)
def test_a_foreground_run_is_proposed_only_with_its_artifact(
    server, owner, tmp_path, monkeypatch, commits, status, summary
):
    def agent(directory, *_):
        (directory / "new").write_text("Work.\n")
        if commits:
            files.file_write(Run.objects.get(), "output/main.md", "Committed.")
            files.artifact_commit(Run.objects.get(), "output/main.md", append=False)
        return Outcome("succeeded", answer="Last message.")

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(execution, "work_in", agent)
    project_update(owner, "default", repository=str(make_repository(tmp_path / "origin")))
    api, claim = claimed(server, owner, presentation="foreground", pr_template="{{summary}}")
    run = execution.execute(api, claim, execution.Machine())
    assert (run["status"], run["pull_request_body"]) == (status, summary)
    assert "+Work." in run["diff"]


@pytest.mark.parametrize("require_review", [True, False])
def test_a_run_that_awaits_review_is_proposed_as_a_draft(
    server, owner, tmp_path, monkeypatch, require_review
):
    def agent(directory, *_):
        (directory / "new").write_text("Work.\n")
        return Outcome("succeeded", answer="Done.")

    gh = f'[ "$2" = list ] && exit; echo "$@" > {tmp_path}/asked; echo https://example.com/pull/1'
    (tmp_path / "gh").write_text(f"#!/bin/sh\n{gh}\n")
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(execution, "work_in", agent)
    project_update(owner, "default", repository=str(make_repository(tmp_path / "origin")))
    api, claim = claimed(server, owner, require_review=require_review)
    run = execution.execute(api, claim, execution.Machine(opens_pull_requests=True))
    assert run["pull_request_url"] == "https://example.com/pull/1"
    assert ("--draft" in (tmp_path / "asked").read_text()) == require_review


def test_a_hosted_child_takes_its_overlay_from_the_checkout(server, owner, tmp_path, monkeypatch):
    folder = make_repository(tmp_path / "checkout") / ".agentsettings/profiles/helper"
    folder.mkdir(parents=True)
    (folder / "overlay.json").write_text(json.dumps({"native_tools": ["read"]}))
    project_update(owner, "default", trusted=True)
    monkeypatch.setattr(work, "work_in", lambda directory, sandbox, launch, link: launch["plan"])
    api, claim = claimed(server, owner)
    plan = work._work_as_child(tmp_path / "checkout", None, claim, Link(api, claim, print))
    assert plan["native_tools"] == ["read"]


def test_a_credential_is_not_pushed_and_a_follow_up_can_take_it_out(
    server, owner, tmp_path, monkeypatch
):
    token, repository = "ghp" + "_" + "a1B2" * 9, make_repository(tmp_path / "origin")
    edits = [{"work": "Work.", "settings.py": token}, {"more": "More."}, {"settings.py": "None"}]

    def agent(directory, *_):
        for name, text in edits.pop(0).items():
            (directory / name).write_text(text)
        return Outcome("succeeded", answer="Done.")

    def follow_up():
        run_follow(owner, Run.objects.first(), f"Remove {token}", source="api", queue=True)
        claim = runner.claim()
        return execution.execute(Api(server, claim["claim_token"]), claim, execution.Machine())

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(execution, "work_in", agent)
    project_update(owner, "default", repository=str(repository))
    first = execution.execute(*claimed(server, owner), execution.Machine())
    runner = Claimant(owner)

    assert token not in json.dumps(first)
    assert "+Work." in first["diff"]
    for run in (first, follow_up()):
        assert run["status"] == "failed"
        assert "adds a credential to settings.py" in run["status_reason"]
    assert git(repository, "branch", "--format=%(refname:short)") == "main"

    assert follow_up()["status"] == "succeeded"
    history = git(repository, "log", "-p", first["branch"])
    assert {"+Work.", "+More."} <= set(history.splitlines())
    assert token not in history


@pytest.fixture
def next_step(server, owner, api, tmp_path, monkeypatch):
    """Runs a workflow's next step on the named runner, as a function of its directory."""
    project_update(owner, "default", repository=str(make_repository(tmp_path / "origin")))
    workflow_create(owner, name="ship", steps=[{"prompt": "Work."}] * 3)
    api.post("/workflows/ship/runs", {"task": "Go"})
    claimant = Claimant(owner)

    def run(runner, work):
        def agent(directory, *_):
            work(directory)
            return Outcome("succeeded", answer=" ".join(p.name for p in directory.glob("*.txt")))

        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / runner))
        monkeypatch.setattr(execution, "work_in", agent)
        claim = claimant.claim()
        return claim and execution.execute(
            Api(server, claim["claim_token"]), claim, execution.Machine()
        )

    return run


def test_a_step_that_undoes_everything_is_pushed_too(next_step):
    assert next_step("one", lambda here: (here / "a.txt").touch())["answer"] == "a.txt"
    next_step("two", lambda here: (here / "a.txt").unlink())
    last = next_step("one", print)
    assert (last["status"], last["answer"], last["pull_request_body"]) == ("succeeded", "", "")


def test_an_earlier_step_cannot_rewrite_a_later_ones_overlay(next_step, owner, tmp_path):
    def write(checkout, overlay):
        (folder := checkout / ".agentsettings/profiles/usual").mkdir(parents=True, exist_ok=True)
        (folder / "overlay.json").write_text(overlay)

    profile_promote(owner, make_profile(owner, "Usual"))
    project_update(owner, "default", trusted=True)
    git(tmp_path, "clone", "origin", ours := tmp_path / "ours")
    write(ours, '{"native_tools": []}')
    git(ours, "add", ".")
    git(ours, "commit", "-m", "Narrow it")
    git(tmp_path / "origin", "fetch", "--update-head-ok", ours, "HEAD:main")

    next_step("one", lambda here: (write(here, "{}"), (here / "a.txt").touch()))
    second = next_step("two", print)
    assert (second["answer"], Run.objects.get(pk=second["id"]).plan["native_tools"]) == (
        "a.txt",
        [],
    )


def test_a_step_whose_work_cannot_be_pushed_stops_the_workflow(next_step, tmp_path):
    def work_and_lose_the_remote(here):
        (here / "a.txt").touch()
        (tmp_path / "origin").rename(tmp_path / "gone")

    run = next_step("one", work_and_lose_the_remote)
    assert (run["status"], "Cannot push" in run["status_reason"]) == ("failed", True)
    assert next_step("two", print) is None


def test_a_step_does_not_start_without_the_earlier_steps_commits(next_step, tmp_path):
    branch = next_step("one", lambda here: (here / "a.txt").touch())["branch"]
    git(tmp_path / "origin", "branch", "-D", branch)
    run = next_step("two", print)
    assert (run["status"], "earlier steps' work" in run["status_reason"]) == ("failed", True)
