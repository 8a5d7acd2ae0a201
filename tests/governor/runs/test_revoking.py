"""A launcher stops its agent when a heartbeat's reply says that the run is over."""

import pytest

from governor.runs.models import Run
from governor.runs.planning.plans import Task
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch


def status_after_a_beat(actor, run):
    return Api(actor).post(f"/runs/{run.pk}/heartbeat", {"first": 0, "lines": []}).json()["status"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"enabled": False}, "it is disabled"),
        ({"runnable_by": "chosen"}, "only chosen people may run it"),
    ],
)
def test_a_headless_run_stops_when_it_may_no_longer_run(owner, member, profile, change, reason):
    run = launch(member, profile, task=Task("Go")).run
    assert status_after_a_beat(member, run) == "running"
    profile_update(owner, profile, change)
    assert status_after_a_beat(member, run) == "cancelled"
    assert Run.objects.get().status_reason == (
        f"member@example.com may no longer run “Helper”, because {reason}."
    )


def test_what_only_bars_new_launches_stops_nothing(owner, profile):
    run = launch(owner, profile, task=Task("Go")).run
    change = {"allow_as_subagent": True, "subagent_only": True, "unmapped_model": "gpt-9"}
    profile_update(owner, profile, change)
    assert status_after_a_beat(owner, run) == "running"


def test_an_interactive_run_is_left_to_its_person(owner, profile):
    run = launch(owner, profile, task=Task(interactive=True)).run
    profile_update(owner, profile, {"enabled": False})
    assert status_after_a_beat(owner, run) == "running"
