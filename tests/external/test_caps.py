"""Each real CLI's usage is counted while it runs, and a cap stops it."""

import time

import pytest

from tests.support.agents import MODELS
from tests.support.models import USAGE, call, say
from tests.support.server import eventually
from tests.support.terminal import on_a_terminal

pytestmark = pytest.mark.external

PER_REQUEST = USAGE["input"] + USAGE["output"]


def latest_run(deployed):
    return deployed.api.get("/runs?limit=1").json()["items"][0]


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "qwen"])
def test_a_cap_stops_a_run_that_would_go_on(agent, developer, deployed, model):
    def script(request):
        if len(request.results) < 2:
            return call("run__context")
        eventually(lambda: latest_run(deployed)["status"] == "cancelled", seconds=30)
        time.sleep(1)  # For the launcher to hear of it.
        return say("Done.")

    model.script = script

    launcher = developer.run(agent, "--model", MODELS[agent][0], monthly_token_cap=PER_REQUEST + 1)

    run = launcher.run
    assert (launcher.code != 0, run["status"]) == (True, "cancelled"), launcher.stderr
    assert "has reached its monthly cap" in launcher.stderr
    assert run["input_tokens"] + run["output_tokens"] == 2 * PER_REQUEST
    assert run["cost_usd"] > 0


@pytest.mark.parametrize(
    ("agent", "ready"), [("claude", "shortcuts"), ("codex", "gpt-4.1 default")]
)
def test_an_interactive_run_takes_no_prompt_at_its_cap(agent, ready, developer, deployed, model):
    model.script = [say("Ahoy")]
    slug = developer.profile(default_agent=agent, monthly_token_cap=1)
    arguments = ["run", "default", agent, "--profile", slug, "--model", MODELS[agent][0]]

    with on_a_terminal(developer, *arguments) as terminal:
        terminal.wait_for(ready, seconds=60)
        terminal.enter("Greet me.")
        terminal.wait_for("Ahoy", seconds=60)
        terminal.wait_until(lambda: latest_run(deployed)["output_tokens"])
        terminal.enter("Once more.")
        terminal.wait_for("has reached its monthly cap", seconds=60)

    assert not [request for request in model.requests if "Once more." in request.prompt]
