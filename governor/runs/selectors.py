"""Finding runs and runners."""

from django.db.models import Prefetch, QuerySet
from django.template.defaultfilters import pluralize

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Workspace
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.protocol.plan import Plan
from governor.protocol.repositories import repository_key
from governor.runs.models import Claim, Run, Runner, Source, Status
from profiles.models import Profile
from profiles.policy.locks import NO_LOCKS, goes_beyond_starter
from profiles.visual_checks import visual_checks_in


def visible_runs(actor: Actor) -> QuerySet[Run]:
    """A member sees their own runs; owners and admins see them all."""
    return Run.objects.visible_to(actor).select_related("project", "profile", "person")


def get_run(caller: Actor | Claim, run_id: int) -> Run:
    runs = Run.objects.filter(claims=caller) if isinstance(caller, Claim) else visible_runs(caller)
    if run := runs.filter(pk=run_id).first():
        return run
    raise NotFound(f"There is no run {run_id} that you can see.")


def executed_run(caller: Actor | Claim, run_id: int) -> Run:
    """A run whose progress and outcome this caller may report."""
    run = get_run(caller, run_id)
    if isinstance(caller, Claim):
        return run
    if run.person != caller.user:
        raise Forbidden("Only the person who launched a run may report on it.")
    if run.source == Source.SESSION:
        raise Forbidden("Only its machine may report on a session.")
    if run.claims.exists():
        raise Forbidden("Only the runner that claimed this run may report on it.")
    return run


def projects_at(workspace: Workspace, remote: str) -> list[Project]:
    """Those whose repository this is, the oldest first."""
    if not (key := repository_key(remote)):
        return []
    projects = workspace.projects.exclude(repository="").order_by("pk")
    return [project for project in projects if repository_key(project.repository) == key]


def project_elsewhere(workspace: Workspace) -> Project:
    """For a folder that is no project's checkout. If `default` has been deleted, the oldest."""
    projects = workspace.projects
    return projects.filter(name=DEFAULT_PROJECT).first() or projects.earliest("pk")


def descendant_ids(run: Run) -> list[int]:
    found: list[int] = []
    generation = [run.pk]
    while generation := list(
        Run.objects.filter(parent__in=generation).values_list("pk", flat=True)
    ):
        found += generation
    return found


def runs_pinning_profile(profile: Profile) -> list[str]:
    return _named(_unfinished_in(profile.workspace_id).filter(profile=profile))


def runs_pinning_project(project: Project) -> list[str]:
    return _named(_unfinished_in(project.workspace_id).filter(project=project))


def runs_under_way(workspace: Workspace) -> list[str]:
    """A run that only waits for its review has nothing left to cut off."""
    runs = Run.objects.unfinished().filter(workspace=workspace)
    if workspace.is_example:  # Its simulated runs are dated before it was made.
        runs = runs.filter(created_at__gte=workspace.created_at)
    counts = {s: runs.filter(status=s).count() for s in (Status.RUNNING, Status.QUEUED)}
    return [
        f"{count:,} {pluralize(count, 'run is,runs are')} {status}"
        for status, count in counts.items()
        if count
    ]


def held_claims() -> QuerySet[Claim]:
    claims = Claim.objects.filter(digest__isnull=False, run__status=Status.RUNNING)
    return claims.select_related("run", "runner")


def runners_of(actor: Actor) -> QuerySet[Runner]:
    """The latest seen first, each with the claims that it holds in `held`."""
    runners = Runner.objects.filter(token__workspace=actor.workspace, token__revoked_at=None)
    held = Prefetch("claims", held_claims(), to_attr="held")
    return runners.select_related("token").prefetch_related(held).order_by("-last_seen_at")


def needs_sandbox(plan: Plan) -> bool:
    """Whether the run executes what its agent writes, by a shell or a check's serve command.

    A sandbox is also needed under an admin's rule that denies files or hosts.
    """
    serves = any(entry["serve_command"] for entry in visual_checks_in(plan["post_flight_checks"]))
    is_locked = goes_beyond_starter(plan.get("locks") or NO_LOCKS)
    return serves or is_locked or "shell" in plan["native_tools"]


def can_run(runner: Runner, plan: Plan) -> bool:
    return runner.can_take(plan["agent"], plan["worker_groups"]) and can_contain(runner, plan)


def can_contain(runner: Runner, plan: Plan) -> bool:
    return runner.isolates or runner.unisolated or not needs_sandbox(plan)


def lacks_a_runner(run: Run) -> bool:
    needs_one = run.status == Status.QUEUED and not run.plan.get("hosted")
    return needs_one and not any(
        can_run(runner, run.plan)
        for runner in Runner.objects.alive().filter(token__workspace=run.workspace_id)
    )


def _unfinished_in(workspace_id: int) -> QuerySet[Run]:
    """As a subquery, so that the database starts from these few and reads no old runs."""
    return Run.objects.filter(pk__in=Run.objects.unfinished().filter(workspace=workspace_id))


def _named(runs: QuerySet[Run]) -> list[str]:
    rows = runs.order_by("pk").values_list("pk", "status", "person__email")
    return [f"run {pk} ({Status(status).label.lower()}, {email})" for pk, status, email in rows]
