"""Overview and Usage with 100,000 runs in a year, and with a million.

Usage is timed for each of its groupings and four periods, as an owner and as a member. The two
databases take turns, as in `test_pages.py`, and growth is the ratio of their p95s. Two groupings at
once are not timed: unless one is the day, they read an entry for each run.
"""

from datetime import timedelta

import pytest
from django.db import connection

from governor.runs.usage.totals import this_month
from governor.spend.reports import GROUPINGS
from tests.benchmarks.scale.sites import site
from tests.benchmarks.scale.spending import RUNS, Spending
from tests.benchmarks.scale.test_pages import MOST_GROWTH, p95_of_each

pytestmark = [pytest.mark.benchmark, pytest.mark.django_db(transaction=True)]

LAST_DAY = this_month() - timedelta(days=1)
PERIODS = {
    "this month": "",
    "last month": f"since={LAST_DAY.replace(day=1)}&until={LAST_DAY}",
    "a year": f"since={this_month().replace(year=this_month().year - 1)}",
    "100 days": f"since={LAST_DAY - timedelta(days=109)}&until={LAST_DAY - timedelta(days=10)}",
}
PAGES = {"Overview": ("overview", "")} | {
    f"Usage by {by}, {name}": ("usage", f"?by={by}&{period}")
    for name, period in PERIODS.items()
    for by in GROUPINGS
}


@pytest.fixture(scope="module")
def sites(subjects, clients):
    with site(subjects, 1, Spending) as small, site(subjects, 10, Spending) as large:
        yield small, large


@pytest.fixture(scope="module")
def results(report):
    yield (rows := [])
    rows.sort(key=lambda row: row["Growth"], reverse=True)
    worst = [row for number, row in enumerate(rows) if number < 8 or row["Page"] == "Overview"]
    report(f"Overview, and the Usage pages that grew most, on {connection.display_name}", worst)


def test_every_run_is_in_the_totals(sites, clients):
    for filled, runs in zip(sites, (RUNS, 10 * RUNS), strict=True):
        with filled.current():
            total = clients["owner"].get("/api/v1/usage?since=2000-01-01").json()["total"]
        assert (total["runs"], total["cost_usd"]) == (runs, runs)


@pytest.mark.parametrize("role", ["owner", "member"])
@pytest.mark.parametrize("name", PAGES)
def test_ten_times_the_runs_do_not_slow_it(sites, subjects, clients, results, name, role):
    route, query = PAGES[name]
    address = subjects.owner.workspace.url(route).lstrip("/") + query
    small, large = (each.visitor(clients[role], address) for each in sites)
    few, many = small(), large()
    assert few.status == many.status == 200

    before, after = p95_of_each(small, large)
    figures = {"p95 ms": f"{before:.1f}", "At a million": f"{after:.1f}"}
    results.append({"Page": name, "As": role, **figures, "Growth": f"{after / before:.2f}×"})
    assert after / before <= MOST_GROWTH, max(many.statements)
