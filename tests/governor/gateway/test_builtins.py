from datetime import timedelta

import pytest
from django.utils import timezone

from agentsettings.workspaces.services.workspaces import project_create
from governor.gateway import budgets
from governor.gateway.models import Charge
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.models import Run
from tests.support.cast import launch, make_profile

OPS = ["supacloud.ops.*", "supacloud.read.*"]


def test_a_run_reads_its_context_and_reports(connect):
    agent = connect(persona="Be brief.", visible_skills=[])
    context = agent.result("run.context")
    assert (context["prompt"], context["system_prompt"]) == ("Fix the build", "Be brief.")
    agent.result("run.report", summary="Fixed.")
    assert Run.objects.get().report == {"summary": "Fixed."}


def test_arguments_are_checked(connect):
    assert "id: 'one' is not of type 'integer'" in connect().refusal("task.get", id="one")


def test_a_members_run_cannot_read_anothers_task(connect, owner):
    agent, theirs = connect(), launch(owner).run
    assert "no run" in agent.refusal("task.get", id=theirs.pk)
    assert len(agent.result("task.list")["tasks"]) == 1


def test_a_task_cannot_get_more_access_than_its_creator(connect, owner):
    make_profile(owner, "Wide", capability_allowlist=["supacloud.full"])
    agent = connect(capability_allowlist=OPS)
    assert "project.create" in agent.refusal("task.create", prompt="Go", profile="wide")
    assert Run.objects.count() == 1
    assert agent.result("task.create", prompt="Go")["profile"] == "helper"


def test_a_task_cannot_gain_autonomy_through_another_project(connect, owner):
    project_create(owner, name="free", autonomy_level="autonomous")
    agent = connect(
        capability_allowlist=OPS, interactive_approvals=True, autonomy_overrides={"ops": "allow"}
    )
    assert "without asking" in agent.refusal("task.create", prompt="Go", project="free")


def test_a_run_cancels_only_its_descendants(connect, member):
    agent = connect(capability_allowlist=OPS, autonomy_level="autonomous")
    sibling = launch(member).run
    child = agent.result("task.create", prompt="Go")
    assert "not started by this run" in agent.refusal("task.cancel", id=sibling.pk)
    assert agent.result("task.cancel", id=child["id"])["status"] == "cancelled"


@pytest.mark.parametrize("budget", ["ops_per_task", "ops_per_hour"])
def test_parallel_calls_cannot_overspend(connect, budget):
    agent = connect(capability_allowlist=OPS, **{budget: 3})
    calls = [agent.start("task.create", prompt="Go") for _ in range(12)]
    refusals = [call.result().content[0].text for call in calls if call.result().is_error]
    assert (len(refusals), Run.objects.filter(status="queued").count()) == (9, 3)
    assert budget in refusals[0]


def test_scaffold_has_its_own_budget(connect):
    agent = connect(capability_allowlist=["supacloud.scaffold.*"], autonomy_level="autonomous")
    for number in range(5):
        agent.result("project.create", name=f"project-{number}")
    assert "budget of 5 scaffold calls" in agent.refusal("project.create", name="one-more")


def test_reads_are_limited_each_minute(connect, settings, time_machine):
    settings.READS_PER_MINUTE = 2
    time_machine.move_to("2030-01-01 12:00:00")
    agent = connect()
    assert [agent.call("task.list").is_error for _ in range(3)] == [False, False, True]
    time_machine.shift(60)
    agent.result("task.list")


def test_a_backlog_item_needs_the_scaffold_tier_and_starts_nothing(connect, workspace):
    assert "backlog.create" in connect(capability_allowlist=OPS).refusal(
        "backlog.create", title="A"
    )
    agent = connect(
        name="Planner", capability_allowlist=["supacloud.scaffold.*"], autonomy_level="autonomous"
    )
    agent.result("backlog.create", title="Add tests", readiness="needs_info")
    item = workspace.projects.get().backlog.get()
    assert (item.title, item.readiness, item.runs.count()) == ("Add tests", "needs_info", 0)


@pytest.mark.parametrize(
    ("mine", "theirs", "gain"),
    [
        ({}, {"can_delegate": True}, "agent.delegate"),
        ({"can_delegate": True}, {"can_delegate": True}, "delegating to picky"),
        ({"file_roots": {"persist": "visible"}}, {}, "writing run files in persist/"),
        ({"require_review": True}, {}, "without a review"),
        ({"post_flight_checks": [{"kind": "visual_verify"}]}, {}, "without its visual checks"),
        ({"required_worker_groups": ["sandbox"]}, {}, "runners outside sandbox"),
    ],
)
def test_a_task_escapes_nothing_that_holds_its_creator(connect, owner, mine, theirs, gain):
    make_profile(owner, "Picky", allow_as_subagent=True, allowed_callers=["other"])
    make_profile(owner, "Other", capability_allowlist=OPS, **theirs)
    agent = connect(capability_allowlist=OPS, **mine)
    assert gain in agent.refusal("task.create", prompt="Go", profile="other")
    agent.result("task.create", prompt="Go")


def test_a_charge_is_pruned_once_no_budget_counts_it(member, time_machine):
    def charged():
        run = launch(member).run
        Charge.objects.create(workspace=run.workspace, run=run, tier="ops")
        return run.pk

    ended_long_ago, still_going = charged(), charged()
    run_cancel(member, ended_long_ago)
    time_machine.move_to(timezone.now() + timedelta(hours=25))
    ended_today = run_cancel(member, charged()).pk
    budgets.prune_charges()
    assert set(Charge.objects.values_list("run", flat=True)) == {still_going, ended_today}
