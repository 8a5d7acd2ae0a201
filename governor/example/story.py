"""A week in the example workspace. It leaves nothing that could start an agent."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from math import ceil
from random import Random
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import Outcome as CallOutcome
from agentsettings.workspaces.services.teams import team_create
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.inventory import builtin_tools
from capabilities.memories.services import memory_create, memory_draft
from capabilities.skills.services import skill_create
from governor.example import checkouts, content, workflow
from governor.gateway.auditing import record_call
from governor.inbox import memory_proposals
from governor.learning import least_privilege, selection
from governor.learning.freezing import freeze_of
from governor.learning.golden.cases import case_save
from governor.learning.golden.evaluations import evaluation_start
from governor.learning.models import Case, Observation, Rollout, Watch
from governor.learning.rollouts import assignment
from governor.learning.rollouts.services import rollout_start
from governor.protocol.outcomes import Outcome
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import By, Run, Source, Status, Witness
from governor.runs.models.runs import SILENCE_LIMIT
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from governor.runs.usage.totals import recount_totals, spent_this_month, utc_day
from governor.spend.caps.services import cap_create
from governor.triggers.automations import automation_create
from governor.triggers.backlog import item_create
from governor.triggers.models import Schedule, WorkflowRun
from governor.triggers.services import trigger_create
from profiles.access.resolution import resolve_access
from profiles.models import Profile, ProfileVersion
from profiles.policy import decide
from profiles.rules.services import rule_create
from profiles.services.editing import profile_create, profile_update
from profiles.services.library import preset_put
from profiles.services.lifecycle import profile_promote

SPAN = timedelta(days=7)
TURN = timedelta(seconds=20)
SEED = 1
STEADY_RUNS = 30
ROLLOUT_RUNS = 16


@dataclass
class FakeAgent:
    """Launches real runs, and makes up how they went."""

    owner: Actor
    random: Random

    def start(self, profile: Profile, prompt: str, calls: int = 1) -> Run:
        run = run_launch(
            self.owner, project=content.PROJECT, profile=profile.slug, task=Task(prompt)
        ).run
        access = resolve_access(self.owner.workspace, profile)
        for name in (["memory.search", "task.list"] * calls)[:calls]:
            record_call(
                run, name, {}, CallOutcome.ALLOWED, decide(access, builtin_tools[name]).rule
            )
        return run

    def work(self, run: Run, *, form: float = 1, length: float = 1) -> None:
        """`form` scales the model's chance of success, and `length` its tokens and cost."""
        chance, _ = content.MODELS[run.plan["model"]]
        succeeds = self.random.random() < chance * form
        self.finish(run, succeeds, "Done." if succeeds else "The tests still fail.", length)

    def finish(self, run: Run, succeeds: bool, answer: str, length: float = 1) -> None:
        size = length * self.random.lognormvariate(0, 0.2) * (1 if succeeds else 1.3)
        outcome = Outcome(
            "succeeded" if succeeds else "failed",
            answer=answer,
            turns=round(12 * size),
            input_tokens=round(300_000 * size),
            output_tokens=round(6_000 * size),
            cost_usd=round(content.MODELS[run.plan["model"]][1] * size, 4),
        )
        run_finish(run, self.owner.user.email, outcome, Witness.ADMIN)


def play(owner: Actor) -> None:
    agent = FakeAgent(owner, Random(SEED))
    # Seeds the choice of models and sides, so that the story is the same each time. No real run
    # exists yet.
    selection.random.seed(SEED)
    assignment.random.seed(SEED)
    try:
        _furnish(owner)
        acts = [_leave_grants_unused, _learn, _drift, _ask_for_review, _try_a_change]
        for act, sitting in zip(acts, content.SITTINGS, strict=True):
            act(agent)
            checkouts.work_on_a_machine(owner, sitting, Random(sitting.branch))
        workflow.play(owner, content.APP["name"])
        _add_paused_triggers(owner)
        _leave_a_call_waiting(agent)
    finally:
        selection.random.seed()
        assignment.random.seed()
    _spread_over_last_week(owner.workspace)
    _set_caps(owner)


def _furnish(owner: Actor) -> None:
    project_create(owner, name=content.PROJECT, description="A made-up web shop.")
    project_create(owner, profile=owner.workspace.profiles.get(slug="coder"), **content.APP)
    team_create(owner, name=content.TEAM, members=[owner.user.email])
    checkouts.connect_machines(owner)
    preset_put(owner, *content.PRESET)
    for rule in content.RULES:
        rule_create(owner, rule)
    for skill in content.SKILLS:
        skill_create(owner, **skill)
    for name, fact in content.MEMORIES.items():
        memory_create(owner, name=name, content=fact, scope="workspace")
    for bug in content.BUGS[-2:]:
        item_create(owner, project=content.PROJECT, title=bug)


def _leave_grants_unused(agent: FakeAgent) -> None:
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


def _learn(agent: FakeAgent) -> None:
    owner = agent.owner
    profile = profile_promote(owner, profile_create(owner, content.BUG_FIXER))
    _fix_bugs(agent, profile, STEADY_RUNS, form=0.9)
    profile = profile_update(owner, profile, {"instructions": content.CAREFUL})
    _fix_bugs(agent, profile, STEADY_RUNS, form=1)


def _drift(agent: FakeAgent) -> None:
    profile = agent.owner.workspace.profiles.get(slug="bug-fixer")
    profile = profile_update(agent.owner, profile, {"instructions": content.HASTY})
    _fix_bugs(agent, profile, 2 * STEADY_RUNS, form=0.25)
    _evaluate(agent, profile)


def _fix_bugs(agent: FakeAgent, profile: Profile, count: int, form: float) -> None:
    for _ in range(count):
        agent.work(agent.start(profile, agent.random.choice(content.BUGS)), form=form)
        if freeze_of(profile):
            return


def _evaluate(agent: FakeAgent, profile: Profile) -> None:
    for bug in content.BUGS:
        case, checks = Case(profile=profile), {"answer_contains": ["Done"]}
        case_save(
            agent.owner, case, project=content.PROJECT, name=bug[:-1], prompt=bug, checks=checks
        )
    evaluation_start(agent.owner, profile)
    for run in profile.runs.filter(status=Status.QUEUED):
        run.status = Status.RUNNING  # As a runner's claim would.
        run.save(update_fields=["status"])
        agent.work(run, form=0.5)


def _ask_for_review(agent: FakeAgent) -> None:
    values = content.RELEASE_WRITER | {"candidate_models": list(content.MODELS)}
    run = agent.start(profile_create(agent.owner, values), "Draft this week's release notes.")
    agent.finish(run, True, content.RELEASE_NOTES)


def _try_a_change(agent: FakeAgent) -> None:
    """Too few runs follow to decide it, so it is left running."""
    profile = agent.owner.workspace.profiles.get(slug="triager")
    rollout_start(agent.owner, profile, {"instructions": content.BRIEF}, 50)
    for _ in range(ROLLOUT_RUNS):
        run = agent.start(profile, "Sort today's bug reports.")
        agent.work(run, length=0.7 if run.plan["rollout"]["side"] == "trial" else 1)


def _leave_a_call_waiting(agent: FakeAgent) -> None:
    """Nobody is given the run's token. It ends by itself after a day of silence."""
    task = Task("Refunds round to the wrong cent. Fix that, and put order 10482 right.")
    launch = run_launch(agent.owner, project=content.PROJECT, profile="bug-fixer", task=task)
    checkouts.attempt(agent.owner, str(launch.token), content.REFUND_STEPS)
    # Longer than a real request waits, so that it is still there for whoever looks around.
    asked = agent.owner.workspace.decisions.filter(run_id=launch.run.pk)
    asked.update(expires_at=timezone.now() + SILENCE_LIMIT)


def _add_paused_triggers(owner: Actor) -> None:
    trigger_create(owner, Schedule, project=content.PROJECT, paused=True, **content.SCHEDULE)
    automation_create(owner, project=content.PROJECT, paused=True, **content.AUTOMATION)


def _set_caps(owner: Actor) -> None:
    """The project's is just above what it has spent this month, so that it warns."""
    cap_create(owner, scope="workspace", monthly_usd=Decimal(250))
    cap_create(owner, scope="team", name=content.TEAM, monthly_usd=Decimal(150))
    project = owner.workspace.projects.get(name=content.PROJECT)
    spent = spent_this_month(owner.workspace.pk, By.PROJECT, project.pk).cost_usd
    limit = Decimal(ceil(spent * Decimal("1.15")) or 1)
    cap_create(owner, scope="project", name=project.name, monthly_usd=limit)


def _spread_over_last_week(workspace: Workspace) -> None:
    """The story takes seconds to play. This stretches its clock, and keeps its order."""
    now = timezone.now()
    stretch = SPAN / (now - workspace.created_at)

    def then(moment: datetime) -> datetime:
        return now - timedelta(hours=1) - (now - moment) * stretch

    runs = list(workspace.runs.only("created_at", "ended_at", "turns", "source"))
    for run in runs:
        run.created_at = then(run.created_at)
        if run.ended_at:
            worked_until = run.created_at + TURN * (run.turns or 1)
            run.ended_at = then(run.ended_at) if run.source == Source.SESSION else worked_until
    Run.objects.bulk_update(runs, ["created_at", "ended_at"])
    for run in runs:
        run.spend.update(day=utc_day(run.ended_at or run.created_at))
    recount_totals(workspace.pk)

    of_profiles = {"profile__workspace": workspace}
    dated: list[tuple[QuerySet[Any], str]] = [
        (workspace.audit_events.all(), "created_at"),
        (workspace.decisions.all(), "created_at"),
        (workspace.decisions.exclude(decided_at=None), "decided_at"),
        (WorkflowRun.objects.filter(workspace=workspace), "ended_at"),
        (workspace.machines.all(), "last_seen_at"),
        (Observation.objects.filter(**of_profiles), "created_at"),
        (ProfileVersion.objects.filter(**of_profiles), "created_at"),
        (Rollout.objects.filter(**of_profiles), "created_at"),
        (Watch.objects.filter(**of_profiles).exclude(frozen_at=None), "frozen_at"),
    ]
    for rows, column in dated:
        moved = [
            rows.model(pk=pk, **{column: then(at)}) for pk, at in rows.values_list("pk", column)
        ]
        rows.bulk_update(moved, [column])
