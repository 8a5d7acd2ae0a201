import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from governor.inbox.kinds import Answer
from governor.inbox.models import Audience, Decision
from governor.inbox.services import decision_take
from tests.support.cast import launch
from tests.support.decisions import approval, question, tool_changes
from tests.support.pages import Pages, html, text


@pytest.fixture
def run(member, profile):
    return launch(member, profile).run


def listed(response):
    return [int(row["data-id"]) for row in html(response).select(".decision")]


def statuses():
    return list(Decision.objects.order_by("pk").values_list("status", flat=True))


def test_a_row_shows_the_call_its_run_and_profile_as_text(pages, run):
    approval(run, body="<script>alert(1)</script>")
    row = text(pages.get("inbox"), ".decision")
    for expected in ("Tool approval", f"Run {run.pk}", "Helper", "<script>alert(1)</script>"):
        assert expected in row


def test_filters_split_kinds_and_history(pages, owner, run):
    waiting, asked, rejected, overdue = approval(run), question(run), approval(run), approval(run)
    Decision.objects.filter(pk=overdue.pk).update(expires_at=timezone.now())
    decision_take(owner, rejected.pk, Answer(approves=False, note="Not on a Friday."))
    assert listed(pages.get("inbox")) == [asked.pk, waiting.pk]
    assert listed(pages.get("inbox", kind="question")) == [asked.pk]
    assert "Select a valid choice" in text(pages.get("inbox", kind="gossip"), ".field-error")

    history = pages.get("inbox", status="history")
    assert listed(history) == [rejected.pk, overdue.pk]
    assert "Rejected by owner@example.com" in text(history)
    assert text(history, "p.as-typed") == "Not on a Friday."
    assert not html(history).select(".answer")


def test_queries_do_not_grow_with_the_rows(pages, run, django_assert_num_queries):
    oldest = approval(run)
    with CaptureQueriesContext(connection) as for_one:
        pages.get("inbox")
    expected = len(for_one)
    for _ in range(25):
        question(run)
    with django_assert_num_queries(expected):
        assert len(listed(pages.get("inbox"))) == 25
    assert listed(pages.get("inbox", page=2)) == [oldest.pk]


def test_a_member_sees_their_own_details_and_answers_only_their_own_questions(owner, member, run):
    owners_run = launch(owner).run
    own, others = question(run), question(owners_run)
    approval(run, path="mine.txt")
    approval(owners_run, path="theirs.txt")
    Decision.objects.filter(pk=approval(run).pk).update(audience=Audience.OWNERS)
    pages = Pages(member)
    inbox = pages.get("inbox")
    assert (len(listed(inbox)), text(inbox, "#inbox-count")) == (4, "4 waiting")
    assert ("mine.txt" in text(inbox), "theirs.txt" in text(inbox)) == (True, False)
    assert [form.parent["data-id"] for form in html(inbox).select(".answer")] == [str(own.pk)]

    assert pages.post("decision", others.pk, verdict="approve", note="Tabs").status_code == 403
    assert pages.post("decision", own.pk, verdict="approve", note="Tabs").status_code == 302
    assert statuses()[:2] == ["approved", "pending"]


def test_an_error_is_beside_its_field_and_the_note_is_kept(pages, run):
    deploy = approval(run, tier="deploy")
    reply = pages.post("decision", deploy.pk, verdict="approve", note="Go", confirmation="guess")
    assert (reply.status_code, text(reply, "textarea")) == (422, "Go")
    assert "no deploy secret" in text(reply, f"#decision-{deploy.pk}-confirmation_error")
    assert b"guess" not in reply.content
    assert pages.post("decision", deploy.pk, note="No verdict").status_code == 422
    assert statuses() == ["pending"]


def test_polls_answer_204_until_something_changes(pages, workspace, run):
    seen = json.loads(html(pages.get("inbox")).select_one("#inbox-poll")["hx-headers"])

    def poll():
        return pages.client.get(workspace.url("inbox"), headers=seen | {"HX-Target": "inbox-poll"})

    assert (poll().status_code, pages.get("inbox_count", shown=0).status_code) == (204, 204)
    raised = approval(run)
    assert html(poll()).template.article["data-id"] == str(raised.pk)
    assert text(pages.get("inbox_count", shown=0), "#inbox-count") == "1 waiting"


def test_in_bulk_each_proposal_succeeds_or_fails_alone(pages, owner, run):
    decisions = [*tool_changes(owner, "a", "b", "c"), approval(run)]
    decision_take(owner, decisions[1].pk, Answer(approves=False))
    pages.post("inbox_selected", verdict="approve", selected=[each.pk for each in decisions])
    assert statuses() == ["approved", "rejected", "approved", "pending"]
    toasts = text(pages.get("inbox"), ".toast")
    for expected in ("Approved 2 proposals.", "already rejected", "Only proposals"):
        assert expected in toasts
    assert pages.post("inbox_selected", verdict="approve", selected="x").status_code == 422
