"""A week in the example workspace. It leaves nothing queued, scheduled or holding a token."""

from random import Random

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.services.projects import project_create
from capabilities.memories.services import memory_create, memory_draft
from capabilities.skills.services import skill_create
from governor.example import content
from governor.example.simulation import Agent, spread_over_last_week
from governor.inbox import memory_proposals
from governor.learning import least_privilege, selection
from governor.learning.freezing import freeze_of
from governor.learning.golden.audits import audit_start
from governor.learning.golden.cases import case_save
from governor.learning.golden.models import Case
from governor.runs.backlog.services import item_create
from governor.runs.models import Run, Status
from profiles.models import Profile
from profiles.services.editing import profile_create, profile_update
from profiles.services.lifecycle import profile_promote

SEED = 1
STEADY_RUNS = 30


def play(owner: Actor) -> None:
    agent = Agent(owner, Random(SEED))
    # Nobody else can be launching runs yet, so the governor's own dice can be borrowed.
    selection.random.seed(SEED)
    try:
        _furnish(owner)
        _leave_grants_unused(agent)
        _learn_then_drift(agent)
        _ask_for_review(agent)
    finally:
        selection.random.seed()
    spread_over_last_week(owner.workspace)


def _furnish(owner: Actor) -> None:
    project_create(owner, name=content.PROJECT, description="A made-up web shop.")
    for skill in content.SKILLS:
        skill_create(owner, **skill)
    for name, fact in content.MEMORIES.items():
        memory_create(owner, name=name, content=fact, scope="workspace")
    for bug in content.BUGS[-2:]:
        item_create(owner, project=content.PROJECT, title=bug)


def _leave_grants_unused(agent: Agent) -> None:
    profile = profile_create(agent.owner, content.TRIAGER)
    calls = least_privilege.LEAST_CALLS // least_privilege.LEAST_RUNS
    for _ in range(least_privilege.LEAST_RUNS):
        agent.work(agent.start(profile, "Sort today's bug reports.", calls))
    least_privilege.propose_narrowing(profile)

    run = agent.start(profile, "Look for duplicates among the open reports.")
    Run.objects.filter(pk=run.pk).update(report={"summary": "Found two.", "skill": content.LESSON})
    draft = memory_draft(agent.owner, scope="workspace", **content.PROPOSED_MEMORY)
    memory_proposals.propose(run, draft)
    agent.finish(run, True, "Two reports describe the same fault in search.")


def _learn_then_drift(agent: Agent) -> None:
    owner = agent.owner
    profile = profile_promote(owner, profile_create(owner, content.BUG_FIXER))

    def fix_bugs(count: int, form: float) -> None:
        for _ in range(count):
            agent.work(agent.start(profile, agent.random.choice(content.BUGS)), form=form)
            if freeze_of(profile):
                return

    fix_bugs(STEADY_RUNS, form=0.9)
    profile = profile_update(owner, profile, {"instructions": content.CAREFUL})
    fix_bugs(STEADY_RUNS, form=1)
    profile = profile_update(owner, profile, {"instructions": content.HASTY})
    fix_bugs(2 * STEADY_RUNS, form=0.25)
    _audit(agent, profile)


def _audit(agent: Agent, profile: Profile) -> None:
    for bug in content.BUGS:
        case, checks = Case(profile=profile), {"answer_contains": ["Done"]}
        case_save(
            agent.owner, case, project=content.PROJECT, name=bug[:-1], prompt=bug, checks=checks
        )
    audit_start(agent.owner, profile)
    for run in profile.runs.filter(status=Status.QUEUED):
        run.status = Status.RUNNING  # As a runner's claim would.
        run.save(update_fields=["status"])
        agent.work(run, form=0.5)


def _ask_for_review(agent: Agent) -> None:
    values = content.RELEASE_WRITER | {"candidate_models": list(content.MODELS)}
    run = agent.start(profile_create(agent.owner, values), "Draft this week's release notes.")
    agent.finish(run, True, content.RELEASE_NOTES)
