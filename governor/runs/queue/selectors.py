from django.db.models import Prefetch, QuerySet

from agentsettings.workspaces.access import Actor
from governor.runs.models import Run, Status
from governor.runs.queue.models import Claim, Runner


def held_claims() -> QuerySet[Claim]:
    claims = Claim.objects.filter(digest__isnull=False, run__status=Status.RUNNING)
    return claims.select_related("run", "runner")


def runners_of(actor: Actor) -> QuerySet[Runner]:
    """The latest seen first, each with the claims that it holds in `held`."""
    runners = Runner.objects.filter(token__workspace=actor.workspace, token__revoked_at=None)
    held = Prefetch("claims", held_claims(), to_attr="held")
    return runners.select_related("token").prefetch_related(held).order_by("-last_seen_at")


def lacks_a_runner(run: Run) -> bool:
    needs_one = run.status == Status.QUEUED and not run.plan.get("hosted")
    return needs_one and not any(
        runner.can_take(run.plan["agent"], run.plan["worker_groups"])
        for runner in Runner.objects.alive().filter(token__workspace=run.workspace_id)
    )
