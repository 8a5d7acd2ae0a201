"""A workflow on real runners, with a real CLI and repository, against a mock model."""

import pytest

from agentsettings.workspaces.services.workspaces import project_update
from governor.triggers.workflows.definitions import EXAMPLE, workflow_create
from tests.external.test_runner import Box, shell
from tests.support.models import call, say
from tests.support.runners import git, make_repository

pytestmark = pytest.mark.external

PULL = "https://example.com/pull/1"


def test_plan_code_review_as_it_ships_on_two_runners(server, model, owner, api, tmp_path):
    repository, asked = make_repository(tmp_path / "origin"), tmp_path / "asked"
    project_update(owner, "default", repository=str(repository))
    box, other = (Box(server, owner, model, tmp_path / name) for name in ("box", "other"))
    for each in (box, other):
        (gh := each.home / "bin/gh").parent.mkdir()
        gh.write_text(f'#!/bin/sh\n[ "$2" = list ] && exit; echo "$@" >> {asked}; echo {PULL}\n')
        gh.chmod(0o755)
        each.environment["PATH"] = f"{gh.parent}:{each.environment['PATH']}"
    look = {"prompt": "Look around.", "profile": "explorer"}
    workflow_create(owner, name="ship", steps=[look, *EXAMPLE["steps"]])
    started = api.post("/workflows/ship/runs", {"task": "Greet the world"}).json()
    carry_out = "grep -q Append PLAN.md && echo World. >> README.md && rm PLAN.md"

    for runner, script in [
        (box, [say("It has a README.")]),
        (other, [call("Write", file_path="PLAN.md", content="Append a line."), say("Planned.")]),
        (box, [shell(carry_out), say("Coded.")]),
        (other, [call("Read", file_path="README.md"), say("No findings.")]),
    ]:
        model.script = script
        with runner.runner("--once", "--open-pr") as process:
            assert process.wait(120) == 0

    done = api.get(f"/workflows/runs/{started['id']}").json()
    assert (done["status"], done["pull_request_url"]) == ("succeeded", PULL), done
    log = git(repository, "log", "--format=%s", done["branch"])
    assert log.splitlines() == ["Code: Greet the world", "Plan: Greet the world", "Begin"]
    assert git(repository, "diff", "--name-only", "main", done["branch"]) == "README.md"
    review = model.requests[-1]
    assert "Coded." in review.prompt
    assert "+World." in review.prompt  # It has no shell, so it is given the diff.
    assert "World." in review.results[0]
    [opened] = asked.read_text().splitlines()
    assert "--title=Greet the world" in opened
