from datetime import UTC, datetime

import time_machine

from governor.protocol.outcomes import Outcome
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from tests.support.cast import launch


def on(day):
    """Holds the clock at noon of a day, given as a date or as text."""
    return time_machine.travel(datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=UTC))


def spend(actor, profile=None, *, model="claude-haiku-4-5", project="default", **figures):
    """A whole run, which reports these figures at its end."""
    run = launch(actor, profile, project=project, task=Task(model=model)).run
    run_finish(run, "tests", Outcome("succeeded", **figures))
    run.refresh_from_db()
    return run


def make_team(member, name):
    team = member.workspace.teams.create(name=name)
    team.places.create(user=member.user, by_hand=True)
    return team
