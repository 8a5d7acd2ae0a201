import httpx2

from governor.runs.models import Run
from tests.support.cast import launch, make_profile

OPS = ["supacloud.ops.*"]


def test_simultaneous_calls_stop_at_the_limit_and_the_run_can_still_report(connect):
    agent = connect(max_tool_calls=3)
    calls = [agent.start("run.context") for _ in range(8)]
    assert sum(not call.result(60).is_error for call in calls) == 3
    assert "limit of 3 tool calls" in agent.refusal("run.context")
    agent.result("run.report", summary="Half done.")


def test_a_task_cannot_escape_its_creators_limits(connect, owner):
    make_profile(owner, "Free", capability_allowlist=OPS)
    agent = connect(capability_allowlist=OPS, monthly_token_cap=100, max_tool_calls=5)
    refusal = agent.refusal("task.create", prompt="Go on", profile="free")
    assert "monthly caps of “Helper”, more tool calls" in refusal
    assert Run.objects.count() == 1
    assert agent.result("task.create", prompt="Go on")["profile"] == "helper"


def test_malformed_arguments_spend_no_ops_budget(connect):
    agent = connect(capability_allowlist=OPS, ops_per_task=1)
    assert "'prompt' is a required property" in agent.refusal("task.create", promt="Go on")
    assert agent.result("task.create", prompt="Go on")["status"] == "queued"


def test_a_huge_or_deep_request_is_refused_with_its_cause(server, owner, profile):
    headers = {
        "Authorization": f"Bearer {launch(owner, profile).token}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }

    def call(value):
        params = f'{{"name": "run.context", "arguments": {{"value": {value}}}}}'
        body = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'
        return httpx2.post(
            f"{server}/mcp",
            content=body,
            headers=headers,
            verify=False,
            trust_env=False,
            timeout=60,
        ).text

    assert "the limit is 4.0" in call("1" * 4 * 1024 * 1024)
    assert "Nested more" not in call("[" * 32 + "]" * 32)
    for depth in (33, 150, 300, 900):
        assert "Nested more than 32 levels" in call("[" * depth + "]" * depth)
    for depth in (1_000, 100_000):
        assert "Parse error" in call("[" * depth + "]" * depth)
