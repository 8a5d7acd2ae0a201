"""Stands in for an agent: it launches real runs, and makes up how they went."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.models import Workspace
from agentsettings.workspaces.models.audit import Outcome as CallOutcome
from capabilities.catalogue import builtin_tools
from governor.example.content import MODELS, PROJECT
from governor.gateway.auditing import record_call
from governor.learning.models import Observation, Watch
from governor.runner.outcomes import Outcome
from governor.runs.finishing import run_finish
from governor.runs.launching import run_launch
from governor.runs.models import Run, Witness
from governor.runs.plans import Task
from profiles.models import Profile, ProfileVersion
from profiles.policy import decide
from profiles.resolution import resolve_access

SPAN = timedelta(days=7)
TURN = timedelta(seconds=20)


@dataclass
class Agent:
    owner: Actor
    random: Random

    def start(self, profile: Profile, prompt: str, calls: int = 1) -> Run:
        run = run_launch(self.owner, project=PROJECT, profile=profile.slug, task=Task(prompt)).run
        access = resolve_access(self.owner.workspace, profile)
        for name in (["memory.search", "task.list"] * calls)[:calls]:
            record_call(
                run, name, {}, CallOutcome.ALLOWED, decide(access, builtin_tools[name]).rule
            )
        return run

    def work(self, run: Run, *, form: float = 1) -> None:
        """`form` scales the model's chance of success."""
        chance, _ = MODELS[run.plan["model"]]
        succeeds = self.random.random() < chance * form
        self.finish(run, succeeds, "Done." if succeeds else "The tests still fail.")

    def finish(self, run: Run, succeeds: bool, answer: str) -> None:
        size = self.random.lognormvariate(0, 0.2) * (1 if succeeds else 1.3)
        outcome = Outcome(
            "succeeded" if succeeds else "failed",
            answer=answer,
            turns=round(12 * size),
            input_tokens=round(300_000 * size),
            output_tokens=round(6_000 * size),
            cost_usd=round(MODELS[run.plan["model"]][1] * size, 4),
        )
        run_finish(run, self.owner.user.email, outcome, Witness.ADMIN)


def spread_over_last_week(workspace: Workspace) -> None:
    """The story takes seconds to play. This stretches its clock, and keeps its order."""
    now = timezone.now()
    stretch = SPAN / (now - workspace.created_at)

    def then(moment: datetime) -> datetime:
        return now - timedelta(hours=1) - (now - moment) * stretch

    runs = list(workspace.runs.only("created_at", "ended_at", "turns"))
    for run in runs:
        run.created_at = then(run.created_at)
        run.ended_at = run.ended_at and run.created_at + TURN * (run.turns or 1)
    Run.objects.bulk_update(runs, ["created_at", "ended_at"])

    of_profiles = {"profile__workspace": workspace}
    dated: list[tuple[QuerySet[Any], str]] = [
        (workspace.audit_events.all(), "created_at"),
        (workspace.decisions.all(), "created_at"),
        (Observation.objects.filter(**of_profiles), "created_at"),
        (ProfileVersion.objects.filter(**of_profiles), "created_at"),
        (Watch.objects.filter(**of_profiles).exclude(frozen_at=None), "frozen_at"),
    ]
    for rows, column in dated:
        moved = [
            rows.model(pk=pk, **{column: then(at)}) for pk, at in rows.values_list("pk", column)
        ]
        rows.bulk_update(moved, [column])
