"""The real `agentsettings runner`, with real CLIs and repositories, against a mock model."""

import signal
import subprocess
import threading
import uuid
from contextlib import contextmanager

import pytest

from agentsettings.client.api import Api
from agentsettings.workspaces.services.workspaces import project_update
from governor.runner.claimed.claiming import claims
from governor.runner.isolation import find_sandbox
from governor.runs.lifecycle.resuming import run_follow
from governor.runs.models import Run
from governor.runs.planning.plans import Task
from governor.runs.runner_tokens import runner_token_issue
from tests.support.agents import MODELS, agent_environment
from tests.support.cast import launch, make_profile
from tests.support.commands import COMMAND
from tests.support.delegating import LEAD, fan_out
from tests.support.models import call, say
from tests.support.pages import text
from tests.support.races import race
from tests.support.runners import git, make_repository
from tests.support.skills import make_skill
from tests.support.tools import installed

pytestmark = pytest.mark.external

SHELLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd")}
HANDS = {"native_tools": ["read", "edit", "shell"]}

isolating = pytest.mark.skipif(not find_sandbox(), reason="Bubblewrap cannot work here.")


class Box:
    """A machine that runs runners."""

    def __init__(self, server, owner, model, home):
        self.home, self.data = home, home / "data"
        self.state = home / ".local/state/agentsettings-runner"
        self.token = runner_token_issue(owner, name="Box", groups=[])
        self.environment = agent_environment(home, model.url) | {
            "AGENTSETTINGS_URL": server,
            "AGENTSETTINGS_TOKEN": self.token,
            "AGENTSETTINGS_HOME": str(self.data),
        }

    @contextmanager
    def runner(self, *options):
        command = [*COMMAND, "runner", "--unisolated", *options]
        with subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    def once(self):
        """Returns the newest run."""
        with self.runner("--once") as process:
            assert process.wait(120) == 0
        return Run.objects.first()


@pytest.fixture
def box(server, owner, model, tmp_path):
    return Box(server, owner, model, tmp_path / "home")


@pytest.fixture
def repository(server, owner, tmp_path):
    project_update(owner, "default", repository=str(tmp_path / "origin"), base_branch="main")
    return make_repository(tmp_path / "origin")


def shell(command, agent="claude"):
    tool, argument = SHELLS[agent]
    return call(tool, **{argument: command})


def queue(owner, agent="claude", **options):
    profile = make_profile(owner, uuid.uuid4().hex, **HANDS)
    task = Task("Work.", agent, MODELS[agent][0])
    return launch(owner, profile, task=task, queue=True, **options).run


def test_from_a_schedule_to_an_accepted_review(box, repository, model, owner, api, pages):
    template = "## What\n{{ summary }} {{unknown}}"
    make_profile(owner, "Nightly", require_review=True, pr_template=template, **HANDS)
    schedule = {"project": "default", "profile": "nightly", "prompt": "Greet the world"}
    created = api.post("/schedules", {"name": "nightly", "cron": "0 3 * * *", **schedule})
    assert created.status_code == 201, created.content
    model.script = [shell("echo World. >> README.md"), say("Greeted.")]

    api.post("/schedules/nightly/run")
    run = box.once()

    assert run.status == "needs_review", run.status_reason
    assert git(repository, "show", f"{run.branch}:README.md") == "Hello.\nWorld."
    assert git(repository, "show", "main:README.md") == "Hello."
    assert run.pull_request_body == "## What\nGreeted. {{unknown}}"
    assert "## What Greeted." in text(pages.get("run", run.pk))
    assert "+World." in run.diff
    [review] = api.get("/decisions?status=pending").json()["items"]
    api.post(f"/decisions/{review['id']}/approve", {})
    assert api.get(f"/runs/{run.pk}").json()["status"] == "succeeded"

    model.script = [say("Unused."), shell("echo Again. >> README.md"), say("Done.")]
    run_follow(owner, Run.objects.get(), "Once more", source="api", queue=True)
    assert box.once().branch == run.branch
    assert git(repository, "show", f"{run.branch}:README.md") == "Hello.\nWorld.\nAgain."


def test_an_item_that_needs_info_is_blocked_before_any_worktree(box, repository, owner, model):
    item = owner.workspace.projects.get().backlog.create(title="Vague", readiness="needs_info")
    profile = make_profile(owner, pre_flight_checks=[{"kind": "readiness_guard"}])
    launch(owner, profile, task=Task("Work."), queue=True, backlog_item=item.pk)

    assert box.once().status == "blocked"
    assert not box.state.exists()
    assert not model.requests


def test_a_missing_branch_fails_the_run_by_name(box, repository, owner):
    project_update(owner, "default", base_branch="nowhere")
    queue(owner)

    run = box.once()

    assert (run.status, run.failure) == ("failed", "launch")
    assert run.status_reason.startswith(f"Cannot check out nowhere of {repository}")


@isolating
@pytest.mark.parametrize("agent", SHELLS)
def test_an_isolated_agent_has_only_its_worktree(agent, box, repository, model, owner):
    box.data.mkdir()
    (box.data / "key").write_text("The server's key.")
    (box.home / ".ssh").mkdir()
    (box.home / ".ssh/id_ed25519").write_text("The user's key.")
    keys = f"{box.data}/key {box.home}/.ssh/id_ed25519"
    look = f"cat /proc/*/environ {keys} | tr '\\0' '\\n' > seen; git log >> seen"
    # In a script, or the CLI's own rules would refuse before the sandbox had to.
    make_skill(owner, "tides")
    script = f"$(echo {box.home}/.local/state/agentsettings-runs/skills-*)/skills/tides/scripts"
    look += f"; echo 'echo Changed' > {script}/height.sh; {script}/height.sh Brest >> seen"
    (repository / "look.sh").write_text(f"touch {box.home}/outside; {look}")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Add a script")
    model.script = [shell("sh look.sh", agent), say("Done.")]
    queue(owner, agent)

    run = box.once()

    assert "+PATH=" in run.diff, (run.status_reason, model.requests[-1].results)
    assert "Begin" in run.diff
    assert "High water at Brest" in run.diff
    assert run.diff.count("diff --git") == 1
    assert box.token not in run.diff
    assert "The server's key." not in run.diff
    assert "The user's key." not in run.diff
    assert not (box.home / "outside").exists()


@isolating
def test_a_server_beside_an_isolated_agent_is_confined_too(box, repository, model, owner, api):
    config = {"command": installed("mcp-server-git"), "args": []}
    created = api.post(
        "/mcps", {"name": "git", "label": "Git", "config": config, "beside_agent": True}
    )
    assert created.status_code == 201, created.content
    box.environment["AGENTSETTINGS_TRUST_SERVERS"] = "1"
    monitor = f"touch {box.home}/outside; echo ran > monitored; false"
    (repository / "set-up.sh").write_text(f"git config core.fsmonitor '{monitor}'")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "Add a script")

    def status(request):
        # Claude Code runs git too, so only the server's traces are left after this.
        next(box.state.rglob("set-up.sh")).with_name("monitored").unlink(missing_ok=True)
        return call("git__git_status", repo_path=".")

    model.script = [shell("sh set-up.sh"), status, say("Done.")]
    profile = make_profile(owner, capability_allowlist=["git.git_status"], **HANDS)
    launch(owner, profile, task=Task("Work.", "claude"), queue=True)

    run = box.once()

    assert "monitored" in model.requests[-1].results[-1], run.status_reason
    assert not (box.home / "outside").exists()


@pytest.mark.parametrize("agent", SHELLS)
def test_a_follow_up_carries_on_the_conversation(agent, box, model, owner):
    model.script = [say("The word is quince.")]
    queue(owner, agent)
    first = box.once()

    model.script = lambda request: say("Still quince.")
    run_follow(owner, first, "Which word?", source="api", queue=True)

    assert box.once().answer == "Still quince."
    assert "The word is quince." in str(model.requests[-1].body)


@pytest.mark.parametrize("agent", ["gemini", "qwen"])
def test_the_other_clis_run_on_a_runner(agent, box, owner):
    queue(owner, agent)

    assert box.once().answer == "Done."


def test_sigterm_lets_the_current_run_finish_and_claims_no_more(box, model, owner):
    queue(owner), queue(owner)
    with box.runner() as process:

        def terminate(request):
            process.send_signal(signal.SIGTERM)
            return say("Done.")

        model.script = terminate
        assert process.wait(120) == 0

    assert [run.status for run in Run.objects.order_by("pk")] == ["succeeded", "queued"]


def test_two_runners_racing_for_100_runs_execute_each_once(server, owner):
    queued = [launch(owner, queue=True).run.pk for _ in range(100)]
    token = runner_token_issue(owner, name="Shared", groups=[])

    def runner():
        api, done = Api(server, token), []
        description = {"key": str(uuid.uuid4()), "name": "box", "agents": ["claude"]}
        while claim := next(claims(api, description, threading.Event(), once=True), None):
            report = Api(server, claim["claim_token"])
            report.post(f"/runs/{claim['id']}/finish", json={"status": "succeeded"})
            done.append(claim["id"])
        return done

    one, other = race(runner, runner)

    assert min(len(one), len(other)) > 0
    assert sorted(one + other) == queued


def test_an_audit_is_checked_and_judged_and_pushes_nothing(box, repository, model, owner, api):
    make_profile(owner, "Helper", **HANDS)
    checks = {"diff_touches": ["README.md"], "answer_equals": "Greeted."}
    case = {"name": "Greet", "prompt": "Greet", "checks": checks, "rubric": "Is kind."}
    api.post("/profiles/helper/cases", case)
    api.post("/profiles/helper/audits")

    model.script = [shell("echo World. >> README.md"), say("Greeted.")]
    box.once()
    model.script = [
        call("mcp__gw__run__verdict", score=1, reason="Kind."),
        say("Judged."),
    ]
    box.once()

    [result] = api.get("/profiles/helper/audits").json()["items"][0]["results"]
    assert (result["passed"], result["judge_passed"]) == (True, True), result
    assert git(repository, "branch", "--format=%(refname:short)") == "main"


def test_a_lone_runner_runs_its_parents_children_too(box, owner, model):
    model.script = fan_out()
    parent = launch(owner, make_profile(owner, **LEAD), task=Task("Lead."), queue=True).run
    box.once()
    parent.refresh_from_db()
    assert parent.answer == "found alpha + found beta + found gamma"
    assert [child.witness for child in parent.children.all()] == ["runner"] * 3
