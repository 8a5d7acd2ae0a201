"""Claude Code itself starts the subagents that we export."""

import subprocess

import pytest

from tests.support.models import call, say
from tests.support.tools import installed

pytestmark = pytest.mark.external
PERSONA = "Count the gannets."


def test_a_subagent_with_no_tools_and_the_least_effort_starts(developer, model):
    slug = developer.profile(persona=PERSONA, native_tools=[], reasoning_effort="minimal")
    export = ["export", slug, "--format", "claude-agent", "--out", ".claude/agents"]
    assert developer.command(*export).code == 0
    delegation = call("Agent", subagent_type=slug, description="Count", prompt="Go.")
    model.script = lambda request: (
        [say("Nine.")] if PERSONA in request.system else [delegation, say("Done.")]
    )

    subprocess.run(
        [installed("claude"), "-p", "Delegate.", "--allowedTools", "Agent"],
        env=developer.environment,
        cwd=developer.checkout,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=120,
        check=True,
    )

    started = [request for request in model.requests if PERSONA in request.system]
    assert started, model.requests[-1].results
    assert started[0].tools == ["TaskStop"]
    assert started[0].body["output_config"]["effort"] == "low"
