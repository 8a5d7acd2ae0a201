import os

import pytest

from governor.runner.claimed.pull_requests import awaits_gates, body_of, open_pull_request
from governor.runner.claimed.worktrees import Worktree

URL = "https://example.com/pull/1"


def launch(template, prompt="Work."):
    plan = {"profile": "coder", "pr_template": template}
    rest = {"page": "/runs/1", "token": "as_run_made_up", "checkout": {"branch": "work"}}
    return {"plan": plan, "prompt": prompt, **rest}


@pytest.mark.parametrize(
    ("review", "kinds", "awaits"),
    [(True, [], True), (False, ["visual_verify"], True), (False, ["gate_summary", "x"], False)],
)
def test_only_what_can_stop_a_run_is_a_gate(review, kinds, awaits):
    checks = [{"kind": kind} for kind in kinds]
    assert awaits_gates({"require_review": review, "post_flight_checks": checks}) == awaits


@pytest.mark.parametrize(
    ("existing", "draft", "last"),
    [
        ("", True, "--body-file=- --draft --repo"),
        ("", False, "--body-file=- --repo"),
        (URL, True, f"pr ready {URL} --undo"),
        (URL, False, "pr list"),
    ],
)
def test_work_that_awaits_a_gate_is_a_draft(tmp_path, monkeypatch, existing, draft, last):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    reply = f'if [ "$2" = list ]; then echo {existing}; else echo {URL}; fi'
    (tmp_path / "gh").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked; {reply}\n')
    (tmp_path / "gh").chmod(0o755)
    worktree = Worktree(tmp_path, "origin", "main", "work")
    worktree.mirror.mkdir(parents=True)

    assert open_pull_request(worktree, "Title", "Body", draft=draft) == URL
    assert last in (tmp_path / "asked").read_text()


def test_a_long_body_is_cut_to_what_github_takes_and_keeps_its_template():
    template = "{{prompt}}\n{{summary}}\nCloses #12. {{run_url}}"
    body = body_of(launch(template), "https://example.com", "é" * 100_000)
    assert len(body) == 65_536
    assert body.startswith("Work.\néé")
    assert body.endswith("The run's page has the rest.)\nCloses #12. https://example.com/runs/1")
    assert len(body_of(launch(template, "p" * 100_000), "", "a" * 100_000)) in {65_535, 65_536}
    assert len(body_of(launch("t" * 70_000), "", "")) == 65_536


def test_a_body_that_fits_is_whole_but_for_the_runs_token():
    assert body_of(launch("{{summary}}"), "", "a" * 65_536) == "a" * 65_536
    assert body_of(launch("{{summary}}"), "", "Use as_run_made_up.") == "Use [redacted]."
