import codecs
import csv
import io
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agentsettings.server import sweep
from agentsettings.workspaces import audit_search
from agentsettings.workspaces.chain import retention
from agentsettings.workspaces.models import AuditEvent
from capabilities.tools import Tier, Tool
from governor.housekeeping import JOBS
from tests.support.cast import launch
from tests.support.pages import html, text


def log(workspace, target, **columns):
    defaults = {"actor": "owner@example.com", "action": "tool.called", "outcome": "allowed"}
    return AuditEvent.objects.create(workspace=workspace, target=target, **defaults | columns)


def targets(response):
    return [each.get_text() for each in html(response).select("td > strong")]


def exported(content):
    assert content.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def follow(pages, response, rel):
    link = html(response).select_one(f"a[rel={rel}]")
    return link and pages.client.get(pages.workspace.url("audit") + link["href"])


def test_page_export_and_api_filter_alike(owner, outsider, profile, pages, api):
    run = launch(owner, profile).run
    AuditEvent.objects.all().delete()
    last_moment = datetime(2026, 3, 1, 23, 59, 59, tzinfo=UTC)
    log(owner.workspace, "a", created_at=last_moment, rule="100% Granted", run_id=run.pk)
    log(owner.workspace, "b", created_at=last_moment + timedelta(seconds=1), outcome="denied")
    log(
        owner.workspace,
        "c",
        actor="admin@example.com",
        profile_id=profile.pk,
        action="profile.updated",
        outcome="",
        created_at=last_moment + timedelta(days=9),
    )
    log(outsider.workspace, "theirs", run_id=run.pk, profile_id=profile.pk, outcome="denied")
    cases = [
        ({}, "cba"), ({"q": "% granted"}, "a"), ({"person": "ADMIN"}, "c"),
        ({"action": "profile.updated"}, "c"), ({"outcome": "denied"}, "b"),
        ({"outcome": "allowed"}, "a"), ({"profile": profile.pk}, "c"), ({"run": run.pk}, "a"),
        ({"until": "2026-03-01"}, "a"), ({"since": "2026-03-02"}, "cb"),
        ({"since": "0001-01-01", "until": "9999-12-31"}, "cba"), ({"q": "_"}, ""),
        ({"person": " admin "}, "c"),
    ]  # fmt: skip
    for query, expected in cases:
        assert targets(pages.get("audit", **query)) == list(expected), query
        rows = exported(pages.get("audit_export", **query).getvalue())
        items = api.get(f"/audit?{urlencode(query)}").json()["items"]
        assert [row["target"] for row in rows] == [i["target"] for i in items] == list(expected)
    links = {link["href"] for link in html(pages.get("audit")).select("td a")}
    url = owner.workspace.url
    assert links == {url("run", run.pk), url("profile_editor", profile.pk)}


@pytest.mark.parametrize("query", [{"since": "soon"}, {"run": 2**70}, {"profile": "x"}])
def test_a_bad_filter_is_refused_not_ignored(pages, api, query):
    assert pages.get("audit", **query).status_code == 422
    assert pages.get("audit_export", **query).status_code == 422
    assert api.get(f"/audit?{urlencode(query)}").status_code == 422


@pytest.mark.parametrize("name", ["hub.read", "hub.files/read.all", f"hub.{'long_' * 12}name"])
@pytest.mark.parametrize("prefix", ["", "mcp__gw__", "mcp_agentsettings_", "mcp__our-gateway__"])
def test_a_tool_is_found_by_the_name_that_a_client_shows(workspace, pages, name, prefix):
    log(workspace, name)
    log(workspace, "hub.write")
    assert targets(pages.get("audit", q=prefix + Tool(name, Tier.READ).alias)) == [name]


def test_a_script_is_found_and_shown_by_its_name(workspace, pages):
    for name in ("release", "tidy"):
        log(workspace, "script.run", detail={"arguments": {"name": name}})
    found = html(pages.get("audit", q="release"))
    assert [each.get_text() for each in found.select("td > code")] == ["release"]


def test_paging_loses_nothing_as_the_log_grows_and_never_counts(workspace, pages):
    for number in range(120):
        log(workspace, f"call-{number}")
    with CaptureQueriesContext(connection) as queries:
        first = pages.get("audit", q="call-")
    assert not [query for query in queries if "COUNT(" in query["sql"] and "audit" in query["sql"]]
    log(workspace, "call-120")
    second = follow(pages, first, "next")
    third = follow(pages, second, "next")
    assert targets(first) + targets(second) + targets(third) == [
        f"call-{number}" for number in reversed(range(120))
    ]
    assert follow(pages, third, "next") is None
    assert targets(follow(pages, third, "prev")) == targets(second)


def test_a_search_that_reaches_its_limit_goes_on_from_there(workspace, pages, monkeypatch):
    monkeypatch.setattr(audit_search, "REACH", 5)
    log(workspace, "needle", outcome="denied")
    for _ in range(7):
        log(workspace, "hay")
    first = pages.get("audit", q="needle")
    assert "No matches in this part of the log" in text(first)
    assert targets(follow(pages, first, "next")) == ["needle"]
    assert targets(pages.get("audit", outcome="denied")) == ["needle"]
    assert len(exported(pages.get("audit_export", q="needle").getvalue())) == 1


def test_the_limit_starts_at_the_first_event_that_could_match(workspace, api, monkeypatch):
    monkeypatch.setattr(audit_search, "REACH", 5)
    for target in ["needle", *["hay"] * 7, "needle", *["hay"] * 7]:
        log(workspace, target, outcome="denied" if target == "needle" else "allowed")
    first = api.get("/audit?outcome=denied&q=needle&count=false").json()
    second = api.get(f"/audit?outcome=denied&q=needle&count=false&before={first['older']}").json()
    assert (len(first["items"]), len(second["items"]), second["older"]) == (1, 1, None)
    assert len(api.get("/audit?outcome=denied&count=false").json()["items"]) == 2
    assert api.get("/audit?q=needle").json()["count"] == 2


def test_exported_text_is_never_a_formula(workspace, pages):
    cells = {
        "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "  =1": "'  =1", "\tx": "'\tx",
        "\r=1": "'\r'=1", "\uff1d1": "'\uff1d1", "a;=1": "a;'=1", 'é, "a-b"\nc': 'é, "a-b"\nc',
        "😀" * 16_000: "😀" * 16_000,
        "x" + "😀" * 16_400 + ",=1": "x" + "😀" * 15_999 + " [cut to fit a cell]",
    }  # fmt: skip
    for cell in cells:
        log(workspace, cell, rule=cell)
    rows = exported(pages.get("audit_export", action="tool.called").getvalue())[::-1]
    assert [row["target"] for row in rows] == [row["rule"] for row in rows] == [*cells.values()]


@pytest.mark.filterwarnings("error:StreamingHttpResponse must consume")
def test_the_server_streams_an_export_in_batches(server, workspace, pages, monkeypatch):
    monkeypatch.setattr(audit_search, "EXPORT_BATCH", 2)
    for target in "abcde":
        log(workspace, target)
    cookie = pages.client.cookies.output(attrs=[], header="", sep=";").strip()
    url = f"{server}{workspace.url('audit_export')}?outcome=allowed"
    with urlopen(Request(url, headers={"Cookie": cookie})) as response:
        assert [row["target"] for row in exported(response.read())] == list("edcba")


def test_retention_is_audited_and_enforced_in_batches(workspace, outsider, pages, monkeypatch):
    monkeypatch.setattr(retention, "DELETE_BATCH", 2)
    AuditEvent.objects.all().delete()
    for each in (workspace, outsider.workspace):
        for age in (40, 32, 31, 29):
            log(each, str(age), created_at=timezone.now() - timedelta(days=age))
    pages.submit(pages.get("general"), "form[data-tracks-changes]", audit_retention_days="30")
    assert workspace.audit_events.first().detail["after"] == {"audit_retention_days": 30}

    sweep.sweep(JOBS)
    assert targets(pages.get("audit")) == ["Acme", "29", "31"]
    retention.delete_expired_events()
    assert targets(pages.get("audit")) == ["Acme", "29"]
    assert outsider.workspace.audit_events.count() == 4
