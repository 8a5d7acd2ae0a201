"""What a backup shows as about to happen may have happened since."""

from datetime import timedelta

from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.backup.restoring import call_off_pending_work
from governor.inbox.models import Channel, Delivery
from governor.runs.checks.post_flight import request_review
from governor.runs.models import Run, Status
from governor.runs.planning.plans import Task
from governor.triggers.models import Schedule
from tests.support.cast import launch
from tests.support.decisions import approval


def test_runs_in_flight_are_cancelled_but_one_that_awaits_review_still_does(owner, profile):
    running, done = launch(owner, profile).run, launch(owner, profile).run
    queued = launch(owner, profile, task=Task("Tidy up"), queue=True).run
    Run.objects.filter(pk=done.pk).update(status=Status.NEEDS_REVIEW)
    request_review(done)
    approval(running)
    call_off_pending_work()
    assert dict(Run.objects.values_list("pk", "status")) == {
        running.pk: "cancelled",
        queued.pk: "cancelled",
        done.pk: "needs_review",
    }
    assert [decision.kind for decision in owner.workspace.decisions.pending()] == ["run_review"]


def test_overdue_schedules_wait_for_their_next_time(api, pages, profile):
    api.post("/schedules", {"name": "a", "project": "default", "prompt": "Go", "cron": "0 9 * * *"})
    pages.post("golden_schedule", profile.pk, cron="0 6 * * *", timezone="UTC")
    Schedule.objects.update(next_firing_at=timezone.now() - timedelta(days=3))
    call_off_pending_work()
    for evaluates in (None, profile):
        assert Schedule.objects.get(evaluates=evaluates).next_firing_at > timezone.now()


def test_unsent_notifications_are_dropped(owner, profile):
    Channel.objects.create(workspace=owner.workspace, name="Team")
    approval(launch(owner, profile).run)
    assert (Delivery.objects.count(), DBTaskResult.objects.count()) == (1, 1)
    call_off_pending_work()
    assert (Delivery.objects.count(), DBTaskResult.objects.count()) == (0, 0)


def test_everyone_signs_in_again(pages):
    assert pages.get("inbox").status_code == 200
    call_off_pending_work()
    assert "/accounts/login/" in pages.get("inbox").url
