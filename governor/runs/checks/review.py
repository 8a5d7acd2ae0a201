"""Require review: the run counts as done only once a person has accepted it."""

from typing import Any

from agentsettings.workspaces.access import Actor
from governor.inbox.kinds import Answer, Kind
from governor.inbox.models import Decision
from governor.inbox.services import decision_raise
from governor.runs.ending import end
from governor.runs.models import Run, Status, Witness


class RunReview(Kind):
    name, label = "run_review", "Run review"
    ends_with_run = True
    verbs = ("Accept", "Reject")

    def details(self, decision: Decision) -> dict[str, Any]:
        return {"run": decision.run}

    def apply(self, actor: Actor, decision: Decision, answer: Answer) -> None:
        assert decision.run is not None
        status, verb = (
            (Status.SUCCEEDED, "Accepted") if answer.approves else (Status.FAILED, "Rejected")
        )
        reason = f"{verb} by {actor.user}. {answer.note}".strip()[:500]
        end(decision.run, actor.user.email, status, reason, witness=Witness.REVIEWER)


def request_review(run: Run) -> None:
    decision_raise(RunReview, f"Run {run.pk} is ready for review", run=run)
