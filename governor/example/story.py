"""A week in the example workspace. It leaves nothing queued, scheduled or waiting to run."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.metadata import version
from random import Random
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.common.autonomy import Effect
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import Outcome as CallOutcome
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.inventory import builtin_tools
from capabilities.memories.services import memory_create, memory_draft
from capabilities.skills.services import skill_create
from governor.example import content
from governor.gateway.auditing import record_call
from governor.inbox import memory_proposals
from governor.learning import least_privilege, selection
from governor.learning.freezing import freeze_of
from governor.learning.golden.cases import case_save
from governor.learning.golden.evaluations import evaluation_start
from governor.learning.models import Case, Observation, Rollout, Watch
from governor.learning.rollouts import assignment
from governor.learning.rollouts.services import rollout_start
from governor.machines import sessions
from governor.machines.messages import Started, Tokens
from governor.machines.services import machine_connect
from governor.protocol.outcomes import Outcome
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import Machine, Run, Source, Status, Witness
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from governor.runs.usage.totals import recount_totals, utc_day
from governor.triggers.backlog import item_create
from profiles.access.resolution import resolve_access
from profiles.catalog import Catalog
from profiles.models import Profile, ProfileVersion
from profiles.policy import decide
from profiles.policy.footprint import SHELL
from profiles.rules.explaining import explain
from profiles.rules.services import rule_create
from profiles.services.editing import profile_create, profile_update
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
        _leave_grants_unused(agent)
        _learn_then_drift(agent)
        _ask_for_review(agent)
        _try_a_change(agent)
        _work_on_machines(agent)
    finally:
        selection.random.seed()
        assignment.random.seed()
    _spread_over_last_week(owner.workspace)


def _furnish(owner: Actor) -> None:
    project_create(owner, name=content.PROJECT, description="A made-up web shop.")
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


def _learn_then_drift(agent: FakeAgent) -> None:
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
    _evaluate(agent, profile)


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


def _work_on_machines(agent: FakeAgent) -> None:
    """The commands are judged by the real rules. Nobody is given the machines' credentials."""
    owner, now = agent.owner, timezone.now
    coder = owner.workspace.profiles.get(slug="coder")
    project = project_create(owner, profile=coder, **content.APP)
    for facts, (client, branch, model, commands) in content.MACHINES:
        machine, _ = machine_connect(
            owner, key=facts["name"], version=version("agentsettings"), **facts
        )
        started = Started(
            number=1,
            at=0,
            session=vault.digest(vault.new_secret("run")),
            client=client,
            conversation="",
            remote=project.repository,
            branch=branch,
            commit=agent.random.randbytes(20).hex(),
            model=model,
        )
        run = sessions.session_start(machine, started, now())
        for arguments in ({"command": command} for command in commands):
            verdict = explain(owner, coder, project, SHELL, arguments).verdict
            outcome = CallOutcome.DENIED if verdict.effect is Effect.DENY else CallOutcome.ALLOWED
            record_call(run, SHELL, arguments, outcome, verdict.rule, rule_name=verdict.rule_name)
        if model:
            request = Tokens(model=model, input_tokens=30_000, output_tokens=700)
            sessions.session_use(
                run, [request] * (len(commands) + 1), Catalog(owner.workspace), now()
            )
        sessions.session_end(run, now())
        Machine.objects.filter(pk=machine.pk).update(last_seen_at=now())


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
