"""Long work rests between bursts. The clock here moves only when a test moves it."""

import pytest
from django.db import transaction

from agentsettings.workspaces import pacing
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from tests.support.calls import log_calls
from tests.support.cast import launch

pytestmark = pytest.mark.django_db(transaction=True)


class Clock:
    def __init__(self):
        self.now, self.rests, self.meanwhile = 0.0, [], lambda: None

    def sleep(self, seconds):
        assert transaction.get_autocommit(), "It rested with the lock held."
        self.rests.append(round(seconds, 3))
        self.meanwhile()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing, "monotonic", lambda: clock.now)
    monkeypatch.setattr(pacing, "sleep", clock.sleep)
    return clock


def work(clock, *steps):
    for seconds in pacing.giving_way(steps):
        clock.now += seconds


def test_quick_work_never_rests(clock):
    work(clock, 0.02, 0.02, 0.02)
    assert clock.rests == []


def test_it_rests_briefly_while_nobody_else_is_busy(clock, owner):
    work(clock, *[0.0625] * 6)
    assert clock.rests == [0.037] * 3


def test_it_leaves_most_of_the_time_to_tool_calls_until_they_stop(clock, owner):
    run = launch(owner).run
    clock.meanwhile = lambda: len(clock.rests) <= 3 and log_calls(run, "hub.read")
    work(clock, 0.125, 0.125, 8, 0.125, 0.125)
    assert clock.rests == [0.037, 0.5, 1, 0.5, 0.037]


def test_it_does_not_rest_inside_a_transaction(clock):
    with transaction.atomic():
        work(clock, 1, 1)
    assert clock.rests == []


@pytest.mark.parametrize("dry_run", [False, True])
def test_an_import_gives_way_after_each_thing_that_it_saves(clock, owner, monkeypatch, dry_run):
    monkeypatch.setattr(pacing, "BURST_SECONDS", 0)
    files = [
        SourceFile(f"{name}.md", f"---\nname: {name}\ndescription: Helps.\n---\nHelp.".encode())
        for name in ("one", "two", "three")
    ]
    items = import_files(owner, files, dry_run=dry_run)
    assert [item.status for item in items] == ["created"] * 3
    assert len(clock.rests) == 3
