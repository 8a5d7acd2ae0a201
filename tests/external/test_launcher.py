"""What `agentsettings run` does around the CLI, whichever it is. These use Claude Code."""

import json
import signal
import threading
import time

import pytest

from governor.runner.link import QUIET_BEAT_SECONDS
from governor.runs.lifecycle.resuming import SURELY_SILENT
from tests.support.agents import MODELS
from tests.support.models import BAD_KEY, USAGE, Error, call, say
from tests.support.server import free_port

pytestmark = pytest.mark.external


class Pause:
    """A step at which the model keeps the agent waiting until `over` is set."""

    def __init__(self):
        self.reached, self.over = threading.Event(), threading.Event()

    def __call__(self, request):
        self.reached.set()
        self.over.wait(90)
        return call("run__context")


@pytest.fixture
def pause(model):
    model.script = [call("run__context"), pause := Pause(), say("Done.")]
    yield pause
    pause.over.set()


def newest_run(deployed):
    return deployed.api.get("/runs?limit=1").json()["items"][0]


def latest_run_ids(deployed):
    return [run["id"] for run in deployed.api.get("/runs").json()["items"]]


def test_ctrl_c_cancels_the_run_and_still_bills_it(developer, pause):
    with developer.running("claude") as launcher:
        launcher.until(pause.reached.is_set)
        launcher.process.send_signal(signal.SIGINT)
        launcher.wait()

    assert (launcher.code, launcher.run["status"]) == (130, "cancelled")
    assert launcher.run["output_tokens"] == USAGE["output"]
    assert "Traceback" not in launcher.stderr


def test_cancelling_on_the_server_stops_the_agent(developer, deployed, pause):
    with developer.running("claude") as launcher:
        launcher.until(pause.reached.is_set)
        deployed.post(f"/runs/{newest_run(deployed)['id']}/cancel")
        launcher.wait()

    assert (launcher.code, launcher.run["status"]) == (130, "cancelled")
    assert launcher.run["output_tokens"] == USAGE["output"]


def test_a_run_outlasts_a_crash_of_the_server(developer, deployed, model, pause):
    with developer.running("claude") as launcher:
        launcher.until(pause.reached.is_set)
        deployed.kill()
        deployed.start()
        pause.over.set()
        launcher.wait()

    assert (launcher.code, launcher.run["status"]) == (0, "succeeded"), launcher.stderr
    assert ['"default"' in result for result in model.requests[-1].results] == [True, True]


def test_a_run_resumes_after_its_launcher_was_killed(developer, deployed, model, pause):
    with developer.running("claude", prompt="Remember the quince.") as launcher:
        launcher.until(pause.reached.is_set)
        killed = newest_run(deployed)["id"]
        time.sleep(QUIET_BEAT_SECONDS + 2)  # A heartbeat names the conversation.
        launcher.process.kill()
    model.script = lambda request: say("Resumed.")

    def resume():
        return developer.command("resume", killed, "-p", "Go on.")

    assert "is still going" in resume().stderr
    time.sleep(SURELY_SILENT.total_seconds())
    resumed = resume()

    assert (resumed.code, resumed.run["answer"]) == (0, "Resumed."), resumed.stderr
    assert "Remember the quince." in str(model.requests[-1].body)
    assert deployed.api.get(f"/runs/{killed}").json()["failure"] == "abandoned"


def test_the_profiles_timeout_stops_the_agent(developer, pause):
    launcher = developer.run("claude", timeout_minutes=1)

    assert (launcher.code, launcher.run["failure"]) == (1, "timeout"), launcher.stderr
    assert "Stopped after 1 min." in launcher.stderr
    assert launcher.run["output_tokens"] == USAGE["output"]


@pytest.mark.parametrize(("attempts", "status"), [(1, "failed"), (2, "succeeded")])
def test_a_provider_error_is_retried_as_the_profile_says(developer, model, attempts, status):
    def first_attempt_fails(request):
        is_first = request.body["metadata"] == model.requests[0].body["metadata"]
        return BAD_KEY if is_first else say("Done.")

    model.script = first_attempt_fails

    policy = {"attempts": attempts, "interval_seconds": 1}
    launcher = developer.run("claude", retry_policy=policy)

    assert launcher.run["status"] == status, launcher.stderr
    assert "This key may not use the model." in launcher.stderr


def test_a_lasting_rate_limit_moves_to_the_fallback_model(developer, model):
    first, fallback = MODELS["claude"]
    model.script = lambda request: Error("rate") if request.model == first else say("Done.")

    launcher = developer.run(
        "claude", "--model", first, retry_policy={"model_fallback": [fallback]}
    )

    assert (launcher.code, launcher.run["plan"]["model"]) == (0, fallback), launcher.stderr
    assert len(model.requests) < 6


def test_what_stops_a_launch_is_said_before_anything_starts(developer, deployed, tmp_path):
    before = latest_run_ids(deployed)
    nowhere = f"http://127.0.0.1:{free_port()}"
    for options, variables, message in [
        ([], {"PATH": str(tmp_path)}, "npm install -g @anthropic-ai/claude-code"),
        ([], {"AGENTSETTINGS_URL": nowhere}, f"Cannot reach {nowhere}"),
        (["--profile", "unknown"], {}, "disabled"),
        (["--profile", developer.profile(enabled=False)], {}, "disabled"),
    ]:
        launcher = developer.command("run", "default", "claude", "-p", "Go.", *options, **variables)
        assert launcher.code == 1
        assert message in launcher.stderr
    assert latest_run_ids(deployed) == before


def test_a_dry_run_prints_the_plan_and_starts_nothing(developer, deployed):
    before = latest_run_ids(deployed)
    slug = developer.profile(persona="You are terse.", max_turns=7)
    arguments = ["run", "default", "codex", "--profile", slug, "--dry-run"]

    text = developer.command(*arguments).stdout
    plan = json.loads(developer.command(*arguments, "--json").stdout)

    assert "7 (profile)" in text
    assert "You are terse." in text
    assert "Codex has no turn limit, so max turns is ignored." in plan["warnings"]
    assert latest_run_ids(deployed) == before
