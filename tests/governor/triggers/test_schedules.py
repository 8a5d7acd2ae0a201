from datetime import UTC, datetime

import pytest

from governor.runs.lifecycle.ending import end
from governor.runs.models import Run, Status
from governor.triggers.cron import next_firing
from governor.triggers.models import Firing, Schedule
from governor.triggers.schedules import fire_due_schedules
from tests.support.api import Api
from tests.support.factors import require_factor
from tests.support.races import race
from tests.support.runners import Claimant

TIDY = {"name": "tidy", "project": "default", "prompt": "Tidy up", "cron": "0 9 * * *"}


def fall_due():
    Schedule.objects.update(next_firing_at=datetime(2020, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("line", "after", "expected"),
    [
        ("30 2 * * *", "2026-03-29T00:00Z", "2026-03-29T01:00Z"),
        ("30 2 * * *", "2026-10-25T01:10Z", "2026-10-26T01:30Z"),
        ("30 * * * *", "2026-10-25T00:30Z", "2026-10-25T01:30Z"),
    ],
)
def test_clock_changes(line, after, expected):
    moment = next_firing(line, "Europe/Berlin", datetime.fromisoformat(after))
    assert moment == datetime.fromisoformat(expected)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("cron", "61 * * * *", "Bad minute"),
        ("cron", "* * * * * *", "five fields"),
        ("timezone", "Mars/Base", "not a time zone"),
    ],
)
def test_bad_timing_is_explained(api, field, value, message):
    assert message in api.post("/schedules", TIDY | {field: value}).json()["errors"][field][0]


def test_racing_nodes_fire_once(transactional_db, api):
    api.post("/schedules", TIDY)
    fall_due()
    race(*[fire_due_schedules] * 4)
    assert (Firing.objects.get().run.status, Run.objects.count()) == ("queued", 1)


def test_an_overlap_is_skipped_and_a_failure_announced(api, workspace):
    channel = workspace.channels.create(name="Ops", service="webhook")
    api.post("/schedules", TIDY)
    assert api.post("/schedules/tidy/run").status_code == 201
    fall_due()
    fire_due_schedules()
    assert Firing.objects.first().result == "skipped"
    end(Run.objects.get(), "system", Status.FAILED)
    assert channel.deliveries.get().title.endswith("failed")


def test_a_disabled_pin_starts_nothing(api, workspace, profile):
    channel = workspace.channels.create(name="Ops", service="webhook")
    api.post("/schedules", TIDY | {"profile": "helper"})
    assert api.delete("/profiles/helper").json()["blockers"] == ["schedule “tidy”"]
    workspace.profiles.update(enabled=False)
    fall_due()
    fire_due_schedules()
    assert not Run.objects.exists()
    assert "could not start" in channel.deliveries.get().title
    assert api.post("/schedules", TIDY | {"name": "b", "profile": "helper"}).status_code == 403


def test_the_editor_becomes_the_author(api, owner, member):
    theirs = Api(member)
    theirs.post("/schedules", TIDY)
    api.patch("/schedules/tidy", {"prompt": "Mine"})
    seen = theirs.get("/schedules/tidy").json()
    assert (seen["author"], seen["prompt"]) == (owner.user.email, None)
    assert theirs.patch("/schedules/tidy", {"paused": True}).status_code == 403


@pytest.mark.parametrize("choice", [{}, {"take_over": "on"}])
def test_removing_the_author_pauses_or_reassigns(pages, owner, member, choice):
    Api(member).post("/schedules", TIDY)
    assert "schedule “tidy”" in pages.get("member_remove", member.user.pk).content.decode()
    pages.post("member_remove", member.user.pk, **choice)
    schedule = Schedule.objects.get()
    expected = (owner.user, False) if choice else (member.user, True)
    assert (schedule.author, schedule.next_firing_at is None) == expected


def test_nothing_starts_for_an_author_who_is_barred(api, owner):
    runner = Claimant(owner)
    api.post("/schedules", TIDY)
    api.post("/schedules/tidy/run")
    require_factor(owner.workspace)
    assert runner.claim() is None
    fall_due()
    fire_due_schedules()
    assert "requires a second factor" in Run.objects.get().status_reason
    assert Firing.objects.first().result == "refused"


def test_one_with_no_author_starts_nothing_until_somebody_resumes_it(owner, api, pages):
    api.post("/schedules", TIDY)
    Schedule.objects.update(author=None, paused=True, next_firing_at=None)

    assert api.get("/schedules/tidy").json()["author"] is None
    assert "whoever resumes it" in pages.get("schedule", "tidy").text
    assert "no author yet" in api.post("/schedules/tidy/run").text
    assert not Run.objects.exists()

    assert api.patch("/schedules/tidy", {"paused": False}).json()["author"] == owner.user.email
    assert api.post("/schedules/tidy/run").status_code == 201
