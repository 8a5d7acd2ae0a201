import hmac
import time
from datetime import timedelta
from itertools import count
from urllib.parse import urlencode

import pytest
from django.test import Client

from agentsettings.workspaces.services.members import member_remove
from governor.runs.chat import services
from governor.runs.chat.models import SlackApp, SlackLink
from governor.runs.models import Run
from tests.support.pages import Pages, text

SECRET = "a-signing-secret-for-tests"
LINE = "run default claude -p “a &amp; b”"
triggers = count()


def signed(line, *, secret=SECRET, age=0, team="T1"):
    body = urlencode({"team_id": team, "user_id": "U1", "text": line, "trigger_id": next(triggers)})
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
    monkeypatch.setattr(services, "OFFER_LIFETIME", timedelta(seconds=-1))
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
