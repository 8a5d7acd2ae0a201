"""Lists show previews of what is long, and never read the rest."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from governor.gateway.holds.closing import drop_arguments
from governor.inbox.models import Decision, Enclosure
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.decisions import approval
from tests.support.pages import Pages, text

ARGUMENTS = {"content": "<b>".ljust(300, "x") * 13_000 + "the end", "path": "notes.txt"}


@pytest.fixture
def held(owner):
    return approval(launch(owner).run, **ARGUMENTS)


def test_lists_neither_show_nor_read_long_arguments(pages, api, held):
    with CaptureQueriesContext(connection) as queries:
        inbox, listed = pages.get("inbox"), api.get("/decisions")
    assert not [query for query in queries if Enclosure._meta.db_table in query["sql"]]
    assert len(json.dumps(Decision.objects.values("payload").get())) < 5_000

    assert "(3,900,007 characters in all)" in text(inbox, ".decision pre")
    assert "notes.txt" in text(inbox, ".decision pre")
    assert "Read the whole call" in text(inbox, ".decision .notice")
    payload = listed.json()["items"][0]["payload"]
    assert payload["arguments"] is None
    assert "notes.txt" in payload["preview"]


@pytest.mark.parametrize(
    "arguments",
    [{"rows": list(range(10_000))}, {f"key{n}": n for n in range(10_000)}, {"k" * 100_000: 1}],
)
def test_a_preview_is_short_whatever_makes_the_arguments_long(owner, arguments):
    assert len(json.dumps(approval(launch(owner).run, **arguments).payload)) < 5_000


def test_one_call_can_be_read_whole(pages, api, held):
    page = pages.get("decision", held.pk)
    assert json.loads(text(page, ".decision pre")) == ARGUMENTS
    assert "Read the whole call" not in text(page)
    payload = api.get(f"/decisions/{held.pk}").json()["payload"]
    assert payload == {"tool": "hub.write", "tier": "ops", "arguments": ARGUMENTS}


def test_but_not_by_another_member(member, held):
    assert "notes.txt" not in text(Pages(member).get("decision", held.pk))
    assert Api(member).get(f"/decisions/{held.pk}").json()["payload"] is None


def test_nothing_of_them_is_kept_once_the_call_is_over(held):
    drop_arguments(held)
    assert Decision.objects.get().payload == {"tool": "hub.write", "tier": "ops"}
    assert not Enclosure.objects.exists()


def test_a_review_is_listed_with_the_start_of_its_work(owner, api, pages):
    run = launch(owner, make_profile(owner, require_review=True)).run
    diff = "--- a/x\n+++ b/x\n@@ -0,0 +1,9001 @@\n" + "+line\n" * 9_000 + "+the end\n"
    api.post(f"/runs/{run.pk}/finish", {"status": "succeeded", "diff": diff, "answer": "Done."})
    listed = text(pages.get("inbox"), ".decision")
    assert "Done." in listed
    assert "Read the whole work" in listed
    assert "the end" not in listed
    assert "the end" in text(pages.get("decision", Decision.objects.get().pk), ".decision")
