import hmac

import pytest
from django.test import Client

from capabilities.secrets.rotation import reencrypt
from governor.runs.models import Run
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
