import pytest
from django.utils import timezone

from agentsettings.workspaces.models import Scope
from governor.inbox.models import Decision
from tests.support.api import Api
from tests.support.cast import launch
from tests.support.decisions import approval, question


@pytest.fixture
def run(owner, profile):
    return launch(owner, profile).run


def test_decisions_are_listed_by_status_and_kind(api, run):
    call, asked, overdue = approval(run), question(run), approval(run)
    Decision.objects.filter(pk=overdue.pk).update(expires_at=timezone.now())

    def ids(query):
        return [row["id"] for row in api.get(f"/decisions?{query}").json()["items"]]

    assert ids("status=pending") == [asked.pk, call.pk]
    assert ids("status=expired") == [overdue.pk]
    assert ids("kind=question") == [asked.pk]
    assert api.get("/decisions?kind=gossip").status_code == 422


def test_the_payload_and_note_are_for_those_who_may_see_the_run(api, member, run):
    path = f"/decisions/{approval(run, n=1).pk}"
    row = api.post(f"{path}/reject", {"note": "No"}).json()
    assert (row["status"], row["run"], row["profile"]) == ("rejected", run.pk, "helper")
    assert (row["payload"]["arguments"], row["note"]) == ({"n": 1}, "No")
    assert Api(member).get(path).json() == row | {"payload": None, "note": None}


@pytest.mark.parametrize("body", [None, {}, {"note": "Fine", "for_rest_of_run": True}])
def test_a_decision_is_taken_once_and_the_body_is_optional(api, run, body):
    path = f"/decisions/{approval(run).pk}/approve"
    assert api.post(path, body).json()["status"] == "approved"
    assert api.post(path, body).status_code == 409


@pytest.mark.parametrize(("body", "field"), [({"notes": ""}, "notes"), (None, "confirmation")])
def test_a_bad_answer_names_its_field(api, run, body, field):
    reply = api.post(f"/decisions/{approval(run, tier='deploy').pk}/approve", body)
    assert (reply.status_code, list(reply.json()["errors"])) == (422, [field])


def test_the_token_that_launched_a_run_cannot_answer_its_question(owner, run):
    reply = Api(owner, Scope.RUN).post(f"/decisions/{question(run).pk}/approve", {"note": "Tabs"})
    assert reply.status_code == 403
