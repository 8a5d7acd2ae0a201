"""What a run would get round by starting other work, apart from the policy's verdicts."""

from collections.abc import Iterator

from agentsettings.workspaces.models import Project
from governor.runs.caps import caps_escaped
from governor.runs.delegation.catalogue import takes_work_from
from governor.runs.models import Run
from governor.runs.plans import Task, worker_groups_for
from profiles.models import Profile
from profiles.visual_checks import visual_entries


def escapes(run: Run, profile: Profile | None, project: Project) -> Iterator[str]:
    mine, theirs = run.profile or Profile(), profile or Profile()
    yield from caps_escaped(run.profile, profile)
    if mine.require_review and not theirs.require_review:
        yield "ending without a review"
    if any(check not in visual_entries(vars(theirs)) for check in visual_entries(vars(mine))):
        yield "ending without its visual checks"
    if run.project:
        kept_to, _ = worker_groups_for(run.project, run.profile, Task())
        groups, _ = worker_groups_for(project, profile, Task())
        yield from (f"runners outside {group}" for group in kept_to if group not in groups)
    if theirs.can_delegate:
        for callee in run.workspace.profiles.filter(allow_as_subagent=True):
            if takes_work_from(callee, profile) and not takes_work_from(callee, run.profile):
                yield f"delegating to {callee.slug}"
