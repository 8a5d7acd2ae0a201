import hmac
import time
from datetime import timedelta
from itertools import count
from urllib.parse import urlencode

import pytest
import time_machine
from django.test import Client
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.server.worker import batch_worker
from agentsettings.workspaces.models import Role
from agentsettings.workspaces.services.members import member_remove, member_set_role
from governor.runs.lifecycle.ending import run_cancel
from governor.runs.models import Run
from governor.triggers import chat
from governor.triggers.api import slack
from governor.triggers.models import SlackApp, SlackLink
from tests.support.factors import require_factor
from tests.support.pages import Pages, text
from tests.support.races import race
from tests.support.webhooks import receiving

SECRET = "a-signing-secret-for-tests"
LINE = "run default claude -p “a &amp; b”"
triggers = count()


def signed(line, *, secret=SECRET, age=0, team="T1", **more):
    sender = {"team_id": team, "user_id": "U1"}
    body = urlencode({**sender, "text": line, "trigger_id": next(triggers), **more})
    at = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), "sha256").hexdigest()
    return body, {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}


def send(body, headers):
    client = Client(enforce_csrf_checks=True, headers=headers)
    return client.post("/w/acme/chat/slack", body, "application/x-www-form-urlencoded")


@pytest.fixture
def offer(pages):
    pages.post("slack_secret", secret=SECRET)
    return send(*signed(LINE)).json()["text"].split()[-1]


@pytest.fixture
def linked(offer, member):
    Pages(member).client.post(offer)
    return member


def test_a_link_is_made_only_by_confirming_in_time(offer, pages, monkeypatch):
    assert "@U1 in T1" in text(pages.client.get(offer))
    assert "not valid" in text(pages.client.post(offer + "x"))
    monkeypatch.setattr(chat, "OFFER_LIFETIME", timedelta(seconds=-1))
    assert "expired" in text(pages.client.post(offer))
    assert not SlackLink.objects.exists()
    assert not Run.objects.exists()
    assert SECRET not in SlackApp.objects.get().ciphertext + text(pages.get("slack"))


def test_a_command_is_queued_once_for_the_linked_person(linked, offer, pages):
    assert pages.client.post(offer).status_code == 409
    request = signed(LINE)
    reply = send(*request).json()
    assert "already been handled" in send(*request).json()["text"]
    assert "Link your Slack user" in send(*signed(LINE, team="T2")).json()["text"]
    run = Run.objects.get()
    assert (run.person, run.source, run.prompt) == (linked.user, "chat", "a & b")
    assert reply["response_type"] == "ephemeral"
    assert reply["text"].endswith(f"/w/acme/runs/{run.pk}")


@pytest.mark.parametrize("fault", [{"secret": "other"}, {"age": 310}, {"age": -310}])
def test_a_bad_signature_is_refused(linked, fault):
    response = send(*signed(LINE, **fault))
    assert response.status_code == 401
    assert "X-Slack-" in response.json()["detail"]
    assert not Run.objects.exists()


def test_a_reply_escapes_what_was_typed(linked):
    assert "“&lt;!channel&gt;”" in send(*signed("<!channel>")).json()["text"]


def test_a_link_ends_by_unlinking_or_with_membership(linked, offer, owner):
    mine = Pages(linked)
    mine.post("slack_unlink", SlackLink.objects.get().pk)
    assert "Link your Slack user" in send(*signed(LINE)).json()["text"]
    assert mine.client.post(offer).status_code == 302
    member_remove(owner, linked.user.pk)
    assert not SlackLink.objects.exists()


def test_sending_a_command_again_points_to_its_run(linked):
    send(*signed(LINE))
    again = send(*signed(LINE)).json()["text"]
    run = Run.objects.get()
    assert "No other was started" in again
    assert again.endswith(f"/w/acme/runs/{run.pk}")


def test_a_repeat_that_overtakes_the_first_starts_no_second_run(transactional_db, linked):
    race(*(lambda request=request: send(*request) for request in [signed(LINE), signed(LINE)]))
    assert Run.objects.count() == 1


def test_a_command_can_be_repeated_after_a_cancel_or_a_while(linked):
    send(*signed(LINE))
    run_cancel(linked, Run.objects.get().pk)
    send(*signed(LINE))
    with time_machine.travel(timezone.now() + slack.REPEAT_WINDOW):
        send(*signed(LINE))
    assert Run.objects.count() == 3


def test_a_reply_that_slack_no_longer_waits_for_is_posted(transactional_db, linked, monkeypatch):
    with receiving() as hooks:
        url = f"http://{hooks.address}/commands/1"
        send(*signed("help", age=4, response_url=url))
        assert not DBTaskResult.objects.exists()  # Only Slack's own address is written to.
        monkeypatch.setattr(slack, "RESPONSE_URLS", f"http://{hooks.address}/")
        with time_machine.travel(timezone.now(), tick=False):
            send(*signed("help", response_url=url))
        reply = send(*signed(LINE, age=4, response_url=url)).json()
        batch_worker().run()
    assert hooks.received == [reply]


def test_a_signing_secret_stops_working_with_the_role_of_whoever_set_it(
    linked, admin, pages, owner
):
    SlackApp.objects.update(set_by=admin.user)
    assert "Slack commands stop" in text(pages.get("member_role", admin.user.pk))
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    assert "suspended" in send(*signed(LINE)).json()["text"]
    assert "Regenerate it in Slack" in text(pages.get("slack"))
    assert "This is the present secret" in text(pages.post("slack_secret", secret=SECRET))
    pages.post("slack_secret", secret=SECRET.upper())
    assert "queued" in send(*signed(LINE, secret=SECRET.upper())).json()["text"]
    assert Run.objects.count() == 1


def test_someone_who_is_barred_is_told_why(linked):
    require_factor(linked.workspace)
    assert "requires a second factor" in send(*signed("help")).content.decode()
