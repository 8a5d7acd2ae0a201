"""Usage, through the API, the page, the CSV and the command."""

import csv
import io
import json
import re
from itertools import product

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.workspaces import project_create, project_delete
from governor.protocol.outcomes import Outcome
from governor.runs.models import Purpose
from governor.runs.planning.plans import Task
from governor.runs.reports import run_finish
from governor.spend import reports
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_delete
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, html, text
from tests.support.spending import make_team, on, spend


def rows(api, query, *keys):
    reply = api.get(f"/usage?{query}")
    assert reply.status_code == 200, reply.content
    return [tuple(row[key] for key in keys) for row in reply.json()["items"]]


def test_reported_estimated_and_unpriced_stay_apart(api, owner):
    spend(owner, cost_usd=0.5, output_tokens=10)
    spend(owner, input_tokens=2_000_000)
    spend(owner, model="unheard-of", input_tokens=7)
    spend(owner)
    total = {
        "cost_usd": 2.5, "reported_usd": 0.5, "estimated_usd": 2,
        "tokens": 2_000_017, "input_tokens": 2_000_007, "output_tokens": 10, "unpriced_tokens": 7,
        "runs": 4, "unpriced_runs": 2, "unreported_runs": 1,
    }  # fmt: skip
    reply = api.get("/usage?by=person,profile").json()
    assert reply["total"] == total
    assert reply["items"] == [total | {"person": "owner@example.com", "profile": None, "gone": []}]


def test_a_period_includes_both_its_days(api, owner):
    for day, cost in {"2026-01-31": 1, "2026-02-01": 2, "2026-02-28": 4, "2026-03-01": 8}.items():
        with on(day):
            spend(owner, cost_usd=cost)
    spend(owner, cost_usd=16)
    for query, cost in {
        "": 16,
        "since=2026-02-01&until=2026-02-28": 6,
        "since=2026-01-31&until=2026-03-01": 15,
        "since=2026-02-02": 28,
        "until=2026-02-01": 3,
        "since=0001-01-01&until=9999-12-31": 31,
        "since=9999-12-31": 0,
        "until=0001-01-01": 0,
    }.items():
        assert api.get(f"/usage?{query}").json()["total"]["cost_usd"] == cost, query
        assert Pages(owner).client.get(f"/w/acme/usage?{query}").status_code == 200


def test_spend_outlives_its_person_project_and_profile(api, owner, member, profile):
    project_create(owner, name="shop")
    spend(member, profile, project="shop", cost_usd=8)
    member_remove(owner, member.user.pk)
    project_delete(owner, "shop")
    profile_delete(owner, profile)
    spend(owner, namesake := make_profile(owner), cost_usd=2)
    assert rows(api, "by=profile", "profile", "gone") == [("helper", ["profile"]), ("helper", [])]

    spend(owner, profile_update(owner, namesake, {"slug": "renamed"}), cost_usd=1)
    assert rows(api, "by=profile", "profile", "cost_usd") == [("helper", 8), ("renamed", 3)]
    assert rows(api, "by=person&by=project", "person", "project", "gone", "cost_usd") == [
        ("member@example.com", "shop", ["person", "project"], 8),
        ("owner@example.com", "default", [], 3),
    ]


def test_each_row_leads_to_runs_that_add_up_to_it(owner, member, profile):
    make_team(member, "Web")
    judged = spend(member, profile, cost_usd=1)
    judge = launch(member, parent=judged, purpose=Purpose.JUDGE, task=Task(model="gpt-5")).run
    run_finish(judge, "tests", Outcome("succeeded", cost_usd=2))
    spend(owner, gone := make_profile(owner, "Gone"), cost_usd=4)
    spend(owner, profile_update(owner, gone, {"slug": "renamed"}), cost_usd=8)
    profile_delete(owner, gone)

    for pages, by in product([Pages(owner), Pages(member)], reports.GROUPINGS):
        table = html(pages.client.get(owner.workspace.url("usage"), {"by": by}))
        linked = table.select("tbody tr:has(.row-link)")
        assert linked
        for row in linked:
            runs = text(pages.client.get(row.a["href"]), "tbody")
            costs = map(float, re.findall(r"\$([\d.]+) reported", runs))
            assert f"${sum(costs):.2f}" == row.select_one(".number").text, row.a["href"]


def test_a_run_counts_for_the_teams_that_its_person_was_in(api, owner, member):
    web, data = (make_team(member, name) for name in ("Web", "Data"))
    spend(member, cost_usd=4)
    web.members.clear(), member.workspace.teams.filter(pk=web.pk).update(name="Shop")
    spend(member, cost_usd=2), spend(owner, cost_usd=1)
    data.delete()
    for query in ("by=team", "by=team,project"):
        found = rows(api, query, "team", "cost_usd", "gone")
        assert found == [("Data", 6, ["team"]), ("Shop", 4, []), (None, 1, [])]
    assert api.get("/usage?by=team").json()["total"]["cost_usd"] == 7


def test_a_member_sees_only_their_own(owner, member, outsider):
    spend(owner, cost_usd=4), spend(outsider, cost_usd=2), spend(member, cost_usd=1)
    api = Api(member)
    for by in ["", *reports.GROUPINGS, "person,model", "day,team"]:
        assert rows(api, f"by={by}", "cost_usd") == [(1,)]
    assert text(Pages(member).get("usage"), "#usage-cost") == "$1.00"
    assert rows(Api(owner), "", "cost_usd") == [(5,)]


def test_a_bad_question_is_refused_with_its_reason(api, owner, pages, monkeypatch):
    spend(owner, model="one"), spend(owner, model="two")
    monkeypatch.setattr(reports, "MAX_ROWS", 1)
    for query, reason in {
        "by=colour": "Choose from person",
        "since=soon": "such as 2026-03-01",
        "since=2026-02-02&until=2026-02-01": "before the first day",
        "by=model": "more than 1 rows",
    }.items():
        for path in ("/api/v1/usage", "/api/v1/usage/export", "/w/acme/usage"):
            reply = (api if "api" in path else pages).client.get(f"{path}?{query}")
            assert (reply.status_code, reason in reply.text) == (422, True), path
        assert pages.client.get(f"/w/acme/usage/export?{query}").status_code in {400, 422}


def test_the_page_shows_no_unknown_cost_as_free(owner, member, admin, pages):
    spend(owner, cost_usd=0), spend(member), spend(admin, model="unheard-of", input_tokens=7)
    lines = html(pages.get("usage")).select("tbody tr")
    assert [line.select_one(".number").text for line in lines] == [
        "unpriced",
        "not reported",
        "$0.00",
    ]


def test_the_download_is_exact_and_safe_in_a_spreadsheet(owner, pages):
    make_team(owner, "=1+1")
    spend(owner, cost_usd=0.000001)
    link = html(pages.get("usage", by="team")).select_one("a[download]")["href"]
    [row] = csv.DictReader(io.StringIO(pages.client.get(link).getvalue().decode("utf-8-sig")))
    assert (row["team"], row["cost_usd"], row["runs"]) == ("'=1+1", "0.000001", "1")


@pytest.mark.processes
def test_the_command_prints_a_table_json_or_csv(server, api, owner, member):
    def usage(*arguments):
        environment = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        return CliRunner().invoke(main, ["usage", *arguments], env=environment)

    spend(owner, cost_usd=1200.5, output_tokens=3000), spend(member)
    assert usage().output.splitlines()[1:] == [
        "Person                   Cost   Reported  Estimated  Tokens  Runs  Unpriced runs",
        "owner@example.com   $1,200.50  $1,200.50          -   3,000     1              0",
        "member@example.com   unpriced          -          -       0     1              1",
        "Total               $1,200.50  $1,200.50          -   3,000     2              1",
    ]
    by = ["--by", "day,model"]
    assert json.loads(usage(*by, "--json").output) == api.get("/usage?by=day,model").json()
    assert usage(*by, "--csv").stdout_bytes == api.get("/usage/export?by=day,model").getvalue()
    refused = usage("--by", "colour")
    assert (refused.exit_code, "Choose from person" in refused.output) == (1, True)
