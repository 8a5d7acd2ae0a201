"""Each real CLI under a profile, judged by what the model and the upstream server received."""

import pytest

from tests.support.agents import MODELS
from tests.support.models import OUT_OF_QUOTA, USAGE, call, say
from tests.support.upstreams import Upstream, tool

pytestmark = [pytest.mark.external, pytest.mark.parametrize("agent", MODELS)]

PERSONA = "You are a lighthouse keeper."


@pytest.fixture(scope="module")
def hub(deployed):
    tools = [tool("lookup", read_only=True), tool("publish"), tool("erase")]
    with Upstream(tools) as upstream:
        deployed.post("/mcps", name="hub", config={"url": upstream.url})
        yield upstream


def test_a_run_gets_what_its_profile_says_and_no_more(agent, developer, deployed, model, hub):
    hub.calls.clear()
    model.script = [
        call("hub__lookup", key="tides"),
        call("hub__erase"),
        call("hub__publish", page="tides"),
        say("The tides are published."),
    ]
    with developer.running(
        agent,
        "--model",
        MODELS[agent][0],
        prompt="Publish the tides.",
        persona=PERSONA,
        capability_allowlist=["hub.lookup", "hub.publish"],
        autonomy_level="supervised",
        interactive_approvals=True,
    ) as launcher:
        [held] = launcher.until(
            lambda: deployed.api.get("/decisions?status=pending").json()["items"]
        )
        assert hub.calls == [("lookup", {"key": "tides"})]
        deployed.post(f"/decisions/{held['id']}/approve")
        launcher.wait()

    assert (launcher.code, launcher.stdout) == (0, "The tides are published.\n"), launcher.stderr
    assert hub.calls == [("lookup", {"key": "tides"}), ("publish", {"page": "tides"})]
    first = model.requests[0]
    assert first.model == MODELS[agent][0]
    assert PERSONA in first.system
    assert "Publish the tides." in first.prompt
    assert not first.offered("hub__erase")
    run = launcher.run
    assert run["status"] == "succeeded"
    assert (run["input_tokens"], run["output_tokens"]) == (4 * USAGE["input"], 4 * USAGE["output"])
    assert run["cost_usd"] > 0


def test_with_approvals_off_a_call_is_made_when_repeated_after_approval(
    agent, developer, deployed, model, hub
):
    def script(request):
        if len(request.results) == 1:
            [asked] = deployed.api.get("/decisions?status=pending").json()["items"]
            assert (f"/inbox/{asked['id']} " in request.results[0], hub.calls) == (True, [])
            deployed.post(f"/decisions/{asked['id']}/approve")
        return call("hub__publish", page="tides") if len(request.results) < 2 else say("Done.")

    hub.calls.clear()
    model.script = script

    launcher = developer.run(
        agent, capability_allowlist=["hub.publish"], autonomy_level="supervised"
    )

    assert launcher.run["answer"] == "Done.", launcher.stderr
    assert hub.calls == [("publish", {"page": "tides"})]


def test_an_auto_profile_runs_on_the_model_that_was_chosen_for_it(agent, developer, model):
    model.script = [call("run__context"), say("Done.")]

    launcher = developer.run(agent)

    assert launcher.run["answer"] == "Done.", launcher.stderr
    assert model.requests[0].model == launcher.run["plan"]["model"]
    assert "default" in model.requests[-1].results[0]


def test_a_quota_error_moves_to_the_fallback_model(agent, developer, model):
    first, fallback = MODELS[agent]
    model.script = lambda request: OUT_OF_QUOTA if request.model == first else say("Done.")

    launcher = developer.run(agent, "--model", first, retry_policy={"model_fallback": [fallback]})

    assert launcher.code == 0, launcher.stderr
    assert (model.requests[0].model, model.requests[-1].model) == (first, fallback)
    assert (launcher.run["status"], launcher.run["plan"]["model"]) == ("succeeded", fallback)
