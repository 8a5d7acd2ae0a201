from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from agentsettings.errors import Forbidden, NotFound
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Project, Workspace
from governor.runs.models import Run, Status
from governor.runs.queue.models import Claim
from profiles.models import Profile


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
    if run.claims.exists():
        raise Forbidden("Only the runner that claimed this run may report on it.")
    return run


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


def _unfinished_in(workspace_id: int) -> QuerySet[Run]:
    """A subquery, so that these few lead and no profile's or project's past is read."""
    return Run.objects.filter(pk__in=Run.objects.unfinished().filter(workspace=workspace_id))


def runs_under_way(workspace: Workspace) -> list[str]:
    """A run that only waits for its review has nothing left to cut off."""
    runs = Run.objects.unfinished().filter(workspace=workspace)
    counts = {s: runs.filter(status=s).count() for s in (Status.RUNNING, Status.QUEUED)}
    return [
        f"{count:,} {pluralize(count, 'run is,runs are')} {status}"
        for status, count in counts.items()
        if count
    ]


def _named(runs: QuerySet[Run]) -> list[str]:
    rows = runs.order_by("pk").values_list("pk", "status", "person__email")
    return [f"run {pk} ({Status(status).label.lower()}, {email})" for pk, status, email in rows]
