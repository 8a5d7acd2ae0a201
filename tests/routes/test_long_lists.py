"""What keeps lists quick as they grow. `tests/benchmarks/scale` times them."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agentsettings.web import rendering
from governor.inbox.models import Decision
from profiles.models import SORT_COLUMNS
from profiles.views import files
from tests.routes.table import Subjects
from tests.support.cast import launch, make_profile
from tests.support.pages import html, text

LISTS = [
    *(f"settings/agents/profiles?sort={column}" for column in SORT_COLUMNS),
    "inbox?status=history",
    "inbox?status=history&kind=question",
    "runs?profile={profile}",
    "workflows/runs?{workflow_run}",
    "workflows/ship/steps",
    "schedules/{schedule}/firings",
    "automations/{automation}/deliveries",
    "settings/audit?action=profile.created",
    "settings/audit?outcome=denied",
]
LONG = ["profiles_profile", "inbox_decision", "runs_run", "triggers_firing"]
LONG += ["triggers_delivery", "triggers_workflowrun", "workspaces_auditevent"]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL scans any small table.")
def test_a_list_is_read_in_the_order_of_an_index(owner, pages):
    subjects, firing = Subjects(owner, owner), {"result": "skipped"}
    paths = [f"/w/acme/{address.format_map(subjects)}" for address in LISTS]
    owner.workspace.decisions.create(kind="question", status="withdrawn", payload={})
    owner.workspace.schedules.first().firings.create(**firing)
    owner.workspace.automations.first().deliveries.create(**firing)
    for path in paths:
        with CaptureQueriesContext(connection) as queries:
            assert pages.client.get(path).status_code == 200
        for sql in [query["sql"] for query in queries]:
            if any(f'FROM "{table}"' in sql for table in LONG) and not sql.endswith("LIMIT 1"):
                plan = str(connection.cursor().execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
                assert "TEMP B-TREE" not in plan, (path, sql)


def test_a_history_is_counted_only_so_far_ahead(workspace, pages, monkeypatch):
    monkeypatch.setattr(rendering, "COUNTED_AHEAD", 30)
    Decision.objects.bulk_create(
        Decision(workspace=workspace, kind="question", status="withdrawn") for _ in range(60)
    )

    def span(page):
        return text(pages.get("inbox", status="history", page=page), ".pagination span")

    assert span(1) == span("x") == span(0) == "1–25 of over 30"
    assert span(2) == "26–50 of over 55"
    assert span(3) == span("9" * 5000) == "51–60 of 60"


@pytest.mark.parametrize("path", ["/runs", "/decisions", "/audit"])
def test_a_feed_loses_and_repeats_nothing_as_it_grows(owner, api, path):
    def add():
        run = launch(owner).run
        owner.workspace.decisions.create(kind="question", run_id=run.pk)

    for _ in range(4):
        add()
    whole, paged, before = api.get(path).json()["items"], [], ""
    middle = api.get(f"{path}?limit=2&offset=1").json()
    assert (middle["items"], middle["count"]) == (whole[1:3], len(whole))
    while before is not None:
        page = api.get(f"{path}?limit=2&count=false{before}").json()
        paged += page["items"]
        before = page["older"] and f"&before={page['older']}"
        add()
    assert [item["id"] for item in paged] == [item["id"] for item in whole]
    assert len(whole) >= 4


def test_the_export_dialog_previews_a_few_profiles_and_the_zip_has_all(owner, pages, monkeypatch):
    monkeypatch.setattr(files, "PREVIEWED", 1)
    make_profile(owner, "First")
    assert "Only the first" not in text(pages.get("export"))
    make_profile(owner, "Second")
    dialog = pages.get("export", format="claude-agent")
    assert "Over 1 file" in text(dialog)
    assert b"second.md" in pages.client.get(html(dialog).select_one("[download]")["href"]).content
