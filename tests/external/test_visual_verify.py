"""A real runner, CLI and Chromium. The mock judge scores the pictures that reach it."""

import io
import json
import re
import subprocess
from base64 import b64decode

import pytest
from PIL import Image, ImageChops, ImageStat

from governor.runs.planning.plans import Task
from governor.runs.runner_tokens import runner_token_issue
from tests.support.agents import MODELS, agent_environment
from tests.support.cast import launch, make_profile
from tests.support.commands import COMMAND
from tests.support.models import call, say

pytestmark = pytest.mark.external

PAGE = "<body style='background: white'><h1>Shop</h1><p>Open daily.</p>"
BREAK, REWORD = "s/white/black/", "s/daily/today/"
SERVE = 'test -z "$ANTHROPIC_AUTH_TOKEN" && python3 -m http.server --bind 127.0.0.1 $PORT'


def pictures_in(request):
    """Each provider wraps them differently, but all as JPEGs in Base64, which start alike."""
    found = re.findall(r'(?:"|base64,)(/9j/[\w+/=]+)"', json.dumps(request.body))
    return [Image.open(io.BytesIO(b64decode(data))).convert("L") for data in found]


def score_by_likeness(request):
    pictures = pictures_in(request)
    if not pictures:
        return say("I was shown no pictures.")
    pairs = zip(pictures[::2], pictures[1::2], strict=True)
    change = max(ImageStat.Stat(ImageChops.difference(*pair)).mean[0] for pair in pairs)
    sizes = [picture.size for picture in pictures]
    return call("run__verdict", score=1 - change / 255, reason=f"Saw {sizes}.")


@pytest.fixture
def verify(server, owner, model, tmp_path):
    """Has an agent make an edit with sed, and returns the run once no work is queued."""
    environment = agent_environment(tmp_path / "home", model.url) | {
        "AGENTSETTINGS_URL": server,
        "AGENTSETTINGS_TOKEN": runner_token_issue(owner, name="box", groups=["web"]),
    }
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text(f"{PAGE}<img src='{server}/healthz'>")
    commit = "git init -q && git add . && git -c user.name=t -c user.email=t@test commit -qm Page"
    subprocess.run(commit, shell=True, cwd=site, env=environment, check=True)
    owner.workspace.projects.update(repository=str(site))

    def run_with(edit, variables=None, agent="claude", **entry):
        work = [call("Bash", command=f"sed -i {edit} index.html"), say("Done.")]
        work = work if edit else say("Nothing to do.")
        judge = [call("run__evidence"), score_by_likeness, say("Judged.")]
        model.script = lambda request: judge if request.offered("run__verdict") else work
        check = {"kind": "visual_verify", "viewports": ["800x600", "390x844"], **entry}
        profile = make_profile(
            owner,
            post_flight_checks=[check],
            native_tools=["read", "shell"],
            required_worker_groups=["web"],
        )
        task = Task("Edit the page.", agent, MODELS[agent][0])
        run = launch(owner, profile, task=task, queue=True).run
        for _ in ("the run", "its judge"):
            command = [*COMMAND, "runner", "--once", "--unisolated"]
            subprocess.run(command, env=environment | (variables or {}), check=True, timeout=120)
        run.refresh_from_db()
        return run

    return run_with


def test_a_visibly_broken_page_blocks_the_run(verify, server):
    run = verify(BREAK)
    judgement = run.judgements.get()
    assert run.status == "blocked"
    assert judgement.score < 0.1
    assert "[(800, 600), (800, 600), (390, 844), (390, 844)]" in run.status_reason
    assert judgement.judge.plan["worker_groups"] == ["web"]
    left_out = f"lack what comes from {server.removeprefix('http://')}."
    assert run.output.filter(text__endswith=left_out).exists()


def test_a_sound_change_passes_when_served_by_a_command(verify):
    run = verify(REWORD, {"AGENTSETTINGS_TRUST_SERVERS": "1"}, serve_command=SERVE)
    assert run.status == "succeeded", run.status_reason
    assert 0.95 < run.judgements.get().score < 1


def test_a_serve_command_that_fails_blocks_with_what_it_said(verify):
    command = "echo No such script; exit 1"
    run = verify(REWORD, {"AGENTSETTINGS_TRUST_SERVERS": "1"}, serve_command=command)
    assert run.status == "blocked"
    assert "No such script" in run.status_reason


def test_a_serve_command_does_not_run_unconfirmed(verify):
    run = verify(REWORD, serve_command=SERVE)
    assert run.status == "blocked"
    assert "not confirmed" in run.status_reason


def test_a_local_run_sends_its_pictures_and_waits_for_a_judge(developer):
    (developer.checkout / "index.html").write_text(PAGE)
    launcher = developer.run("claude", post_flight_checks=[{"kind": "visual_verify"}])
    assert launcher.run["status"] == "needs_review", launcher.stderr
    assert "to judge its screenshots" in launcher.run["status_reason"]


@pytest.mark.parametrize("agent", ["gemini", "openrouter"])
def test_other_clis_show_the_judge_its_pictures_too(verify, agent):
    run = verify(None, agent=agent)
    assert run.status == "succeeded", run.status_reason
    assert run.judgements.get().score == 1
