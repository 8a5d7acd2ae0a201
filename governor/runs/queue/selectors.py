from collections.abc import Mapping
from typing import Any

from django.db.models import Prefetch, QuerySet

from agentsettings.workspaces.access import Actor
from governor.runs.models import Run, Status
from governor.runs.queue.models import Claim, Runner
from profiles.visual_checks import visual_entries


def held_claims() -> QuerySet[Claim]:
    claims = Claim.objects.filter(digest__isnull=False, run__status=Status.RUNNING)
    return claims.select_related("run", "runner")


def runners_of(actor: Actor) -> QuerySet[Runner]:
    """The latest seen first, each with the claims that it holds in `held`."""
    runners = Runner.objects.filter(token__workspace=actor.workspace, token__revoked_at=None)
    held = Prefetch("claims", held_claims(), to_attr="held")
    return runners.select_related("token").prefetch_related(held).order_by("-last_seen_at")


def needs_sandbox(plan: Mapping[str, Any]) -> bool:
    """Whether the run executes what its agent writes, by a shell or a check's serve command."""
    serves = any(entry["serve_command"] for entry in visual_entries(plan))
    return serves or "shell" in plan["native_tools"]


def can_run(runner: Runner, plan: Mapping[str, Any]) -> bool:
    return runner.can_take(plan["agent"], plan["worker_groups"]) and can_contain(runner, plan)


def can_contain(runner: Runner, plan: Mapping[str, Any]) -> bool:
    return runner.isolates or runner.unisolated or not needs_sandbox(plan)


def lacks_a_runner(run: Run) -> bool:
    needs_one = run.status == Status.QUEUED and not run.plan.get("hosted")
    return needs_one and not any(
        can_run(runner, run.plan)
        for runner in Runner.objects.alive().filter(token__workspace=run.workspace_id)
    )
