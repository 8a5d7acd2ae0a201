from governor.runs.models import Run
from tests.support.cast import make_profile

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
