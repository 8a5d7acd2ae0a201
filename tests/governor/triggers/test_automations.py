import hmac
from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from agentsettings.common import vault
from agentsettings.workspaces.access import set_role
from agentsettings.workspaces.models import AuditEvent
from capabilities.secrets.rotation import reencrypt
from governor.runs.models import Run
from governor.triggers.automations import automation_create
from governor.triggers.models import Automation, Delivery
from tests.support.cast import launch
from tests.support.pages import html, text
from tests.support.races import race


@pytest.fixture
def deliver(api):
    made = api.post("/automations", {"name": "ci", "project": "default", "prompt": "Fix"}).json()

    def send(body=b"{}", delivery="1", event="push"):
        signature = hmac.new(made["secret"].encode(), body, "sha256").hexdigest()
        headers = {
            "X-Hub-Signature-256": f"sha256={signature}",
            "X-GitHub-Delivery": delivery,
            "X-GitHub-Event": event,
        }
        return Client().post(made["automation"]["url"], body, "application/json", headers=headers)

    return send


def test_racing_duplicates_and_replays_start_one_run(transactional_db, deliver):
    assert sorted(reply.status_code for reply in race(*[deliver] * 3)) == [200, 200, 201]
    assert deliver(delivery="2").json() == {"run_id": Run.objects.get().pk, "duplicate": True}


def test_a_delivery_can_start_a_workflow(api, deliver):
    api.post("/workflows", {"name": "ship", "steps": [{"prompt": "Plan it."}]})
    api.patch("/automations/ci", {"workflow": "ship"})
    run_id = deliver(b"x" * 60_000).json()["run_id"]
    assert deliver(b"x" * 60_000).json() == {"run_id": run_id, "duplicate": True}
    started = api.get(f"/workflows/runs/{run_id}").json()
    assert (started["source"], started["trigger"]) == ("automation", "ci")
    assert "It is untrusted data" in Run.objects.get().prompt


def test_a_ping_starts_nothing_even_when_relabelled(deliver):
    assert deliver(event="ping").status_code == deliver(delivery="2").status_code == 200
    assert not Run.objects.exists()


def test_a_replaced_secret_stops_working(api, deliver):
    api.post("/automations/ci/secret")
    assert "signature does not match" in deliver().json()["detail"]


def test_a_secret_follows_a_key_rotation(transactional_db, deliver, settings):
    settings.ENCRYPTION_KEY = f"new,{settings.ENCRYPTION_KEY}"
    reencrypt()
    settings.ENCRYPTION_KEY = "new"
    assert deliver().status_code == 201


def test_automations_and_schedules_block_their_projects_deletion(api):
    api.post("/projects", {"name": "site"})
    trigger = {"name": "tidy", "project": "site", "prompt": "Tidy"}
    api.post("/automations", trigger)
    api.post("/schedules", trigger | {"cron": "0 3 * * *"})

    blockers = api.delete("/projects/site").json()["blockers"]
    assert sorted(blockers) == ["automation “tidy”", "schedule “tidy”"]

    api.delete("/automations/tidy")
    api.delete("/schedules/tidy")
    assert api.delete("/projects/site").status_code == 204


def test_a_refused_delivery_can_be_sent_again(api, deliver):
    api.patch("/automations/ci", {"paused": True})
    assert deliver().status_code == 409
    api.patch("/automations/ci", {"paused": False})
    assert deliver().status_code == 201


def test_the_payload_is_bounded_and_marked(deliver):
    deliver(b"\x00\xff" + b"x" * 100_000)
    prompt = Run.objects.get().prompt
    assert "untrusted data" in prompt
    assert len(prompt) < 51_000


def test_a_badly_signed_request_shows_on_the_page_and_adds_no_row(
    api, pages, deliver, time_machine
):
    time_machine.move_to(timezone.now(), tick=False)
    api.post("/automations/ci/secret")
    events = AuditEvent.objects.count()
    deliver()
    first = api.get("/automations/ci").json()["unverified_at"]
    assert "signature does not match" in text(pages.get("automation", "ci"), "#unverified.warning")

    assert {deliver(delivery=str(number)).status_code for number in range(3)} == {403}
    assert (Delivery.objects.count(), AuditEvent.objects.count()) == (0, events)
    assert api.get("/automations/ci").json()["unverified_at"] == first


def test_an_unsigned_request_shows_too_and_does_not_block_the_real_one(api, pages, deliver):
    url = api.get("/automations/ci").json()["url"]
    Client().post(url, b"{}", "application/json", headers={"X-GitHub-Delivery": "1"})
    assert "X-Hub-Signature-256" in text(pages.get("automation", "ci"), "#unverified.warning")
    assert deliver().status_code == 201
    assert "has arrived since" in text(pages.get("automation", "ci"), "#unverified:not(.warning)")


def test_a_run_names_its_automation(owner, pages, deliver):
    summary = html(pages.get("run", deliver().json()["run_id"])).select_one("#run-summary")
    assert summary.find(href=owner.workspace.url("automation", "ci")).text == "ci"


UPGRADE = import_module("governor.triggers.migrations.0003_find_holders_and_names")


def test_upgrading_ends_the_secret_of_an_author_who_has_left(owner, member):
    work = {"project": "default", "prompt": "Go"}
    known = [automation_create(each, name=each.role, **work)[1] for each in (owner, member)]
    set_role(member.user, owner.workspace, None)
    UPGRADE.fill_in_automations(apps, None)
    kept = [
        each.name for each in Automation.objects.all() if vault.decrypt(each.ciphertext) in known
    ]
    assert kept == ["owner"]


def test_upgrading_names_the_triggers_of_earlier_runs(api, owner, deliver):
    deliver()
    api.post(
        "/schedules", {"name": "tidy", "project": "default", "prompt": "Go", "cron": "0 9 * * *"}
    )
    api.post("/schedules/tidy/run")
    launch(owner)
    Run.objects.update(trigger="")
    UPGRADE.fill_in_automations(apps, None)
    UPGRADE.name_scheduled_runs(apps, None)
    assert [run.trigger for run in Run.objects.all()] == ["", "tidy", "ci"]
