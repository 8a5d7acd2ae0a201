import pytest
from django.utils import timezone

from agentsettings.workspaces.models import AuditEvent
from governor.inbox.models import Decision
from governor.runs.lifecycle import ending
from governor.runs.models import SILENCE_LIMIT, BacklogItem, Run
from profiles.services.editing import profile_update
from tests.support.cast import make_profile
from tests.support.pages import text

GUARDED = {
    "pre_flight_checks": [{"kind": "from_the_future"}, {"kind": "readiness_guard"}],
    "post_flight_checks": [{"kind": "from_the_future"}, {"kind": "gate_summary"}],
}
DIFF = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n--- <old>\n+new\n"


def start(api, **body):
    return api.post("/runs", {"project": "default", "profile": "helper", **body}).json()


def finish(api, run, status="succeeded", **body):
    return api.post(f"/runs/{run['id']}/finish", {"status": status, **body})


def checked():
    events = AuditEvent.objects.filter(action="run.checked").order_by("pk")
    return [(event.detail["check"], event.outcome) for event in events]


@pytest.mark.parametrize("queue", [False, True])
def test_an_item_that_needs_info_blocks_the_launch(owner, api, queue):
    make_profile(owner, **GUARDED)
    project = owner.workspace.projects.get()
    item = BacklogItem.objects.create(project=project, title="Vague", readiness="needs_info")
    run = start(api, backlog_item=item.pk, queue=queue)
    assert (run["status"], run["token"]) == ("blocked", None)
    assert checked() == [("readiness_guard", "block"), ("gate_summary", "pass")]


def test_another_projects_item_is_refused(api, profile, outsider):
    item = BacklogItem.objects.create(project=outsider.workspace.projects.get(), title="Theirs")
    assert "backlog_item" in start(api, backlog_item=item.pk)["errors"]


@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_known_checks_are_audited_once_however_the_run_ends(owner, api, status):
    make_profile(owner, **GUARDED)
    assert finish(api, start(api), status).json()["status"] == status
    assert checked() == [("readiness_guard", "pass"), ("gate_summary", "pass")]


@pytest.mark.parametrize(("verb", "status"), [("approve", "succeeded"), ("reject", "failed")])
def test_a_review_holds_the_run_with_its_diff(owner, api, pages, verb, status):
    profile = make_profile(owner, require_review=True)
    run = start(api)
    profile_update(owner, profile, {"require_review": False})
    assert finish(api, run, diff=DIFF).json()["status"] == "needs_review"
    assert finish(api, run).status_code == 409
    inbox = pages.get("inbox")
    assert (text(inbox, "del"), text(inbox, "ins")) == ("-- <old>", "new")

    api.post(f"/decisions/{Decision.objects.get().pk}/{verb}")
    assert (Run.objects.get().status, Run.objects.get().witness) == (status, "reviewer")


def test_cancelling_withdraws_the_review(owner, api):
    make_profile(owner, require_review=True)
    finish(api, run := start(api))
    assert api.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"
    assert Decision.objects.get().status == "withdrawn"


def test_a_report_that_beats_the_sweep_to_a_silent_run_keeps_its_review(owner, api, monkeypatch):
    make_profile(owner, require_review=True)
    run = start(api)
    Run.objects.update(last_seen_at=timezone.now() - SILENCE_LIMIT)
    monkeypatch.setattr(ending, "lock_workspace", lambda _: finish(api, run))

    ending.close_lapsed_runs()

    assert (Run.objects.get().status, Decision.objects.get().status) == ("needs_review", "pending")
