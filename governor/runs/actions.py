"""The follow-ups that a run's profile offers once the run has ended."""

from dataclasses import dataclass

from agentsettings.errors import Conflict
from governor.runs.models import Purpose, Run, Source, Status


@dataclass(frozen=True)
class Action:
    number: int
    """Its place among all the plan's actions, from 1."""
    label: str
    prompt: str
    profile: str | None
    command: str | None
    """For a local run, whose files no runner has."""


def actions_of(run: Run) -> list[Action]:
    if run.is_unfinished or run.status == Status.BLOCKED or run.purpose != Purpose.WORK:
        return []
    is_local = run.source == Source.LOCAL
    return [
        Action(
            number,
            action["label"],
            action["prompt"],
            action.get("profile"),
            f"agentsettings resume {run.pk} --action {number}" if is_local else None,
        )
        for number, action in enumerate(run.plan["actions"], start=1)
        if ("if_file" not in action or action["if_file"] in run.matched_globs)
        and action.get("unless_file") not in run.matched_globs
    ]


def get_action(run: Run, number: int) -> Action:
    for action in actions_of(run):
        if action.number == number:
            return action
    raise Conflict(f"Run {run.pk} does not offer action {number}.")
