"""Every page in a large workspace, and in one ten times as large.

`workspace.py` has the data, and `addresses.py` what is requested and what is left out. A route that
members may use is timed as an owner and as a member. The two databases take turns behind Django's
test client, with garbage collection off during a request.

At each size, an address gets one request to warm up and then 20 timed ones. If its median grew by
more than 1.15 times, or its p95 by more than 1.3, it is judged on 100 more. Pages of a history past
the 20th are not timed, and cost more with their number.

Our profile page, with 10 rows and the selected profile's form, is also timed against Django admin's
list, with 100. A stricter pair is only reported: our list alone, against the admin's cut to 10
rows.
"""

from itertools import product
from statistics import median, quantiles

import pytest
from django.db import connection

from governor.support.admins.profiles_and_runs import ProfileAdmin
from profiles.views import board
from tests.benchmarks.scale.addresses import addresses
from tests.routes.roles import MEMBER

pytestmark = [pytest.mark.benchmark, pytest.mark.django_db(transaction=True)]

MOST_GROWTH = 1.5
# Enough that a few hiccups of the host cannot move a p95.
REQUESTS = 100
# Most addresses are plainly flat after a few requests. Only the others get them all.
FIRST_REQUESTS, FLAT_MEDIAN, FLAT_P95 = 20, 1.15, 1.3
ROWS_REPORTED = 15
PROFILE_LIST, ADMIN_LIST = "w/{workspace}/settings/agents/profiles", "admin/profiles/profile/"
# Our page also holds the selected profile's form, and the admin's has ten times the rows.
COMPARISONS = {
    "The page": ({}, ProfileAdmin.list_per_page),
    "The list alone": ({"HX-Request": "true", "HX-Target": "profile-list"}, board.PER_PAGE),
}
CASES = [
    (address, role)
    for address, least in addresses()
    # A member sees less than an owner, so the same page runs other queries.
    for role in (["owner", "member"] if least == MEMBER else ["owner"])
    # Only the member can see their own profile.
    if role == "member" or "{personal_profile." not in address
]


@pytest.fixture(scope="module")
def results(report):
    yield (found := [])
    rows = [
        {
            "Address": address.removeprefix("w/{workspace}"),
            "As": role,
            "p95 ms": f"{before:.1f}",
            "At ten times": f"{after:.1f}",
            "Growth": f"{after / before:.2f}×",
        }
        for address, role, before, after in sorted(found, key=lambda row: row[2] / row[3])
    ]
    title = f"Of {len(rows)} requests on {connection.display_name}, those that grew most"
    report(title, rows[:ROWS_REPORTED])


@pytest.mark.parametrize(("address", "role"), CASES)
def test_a_page_does_not_slow_as_the_workspace_grows(sites, clients, results, address, role):
    small, large = (site.visitor(clients[role], address) for site in sites)
    few, many = small(), large()
    assert few.status == many.status < 400

    before, after = p95_of_each(small, large)
    results.append((address, role, before, after))
    assert after / before <= MOST_GROWTH, max(many.statements)


def test_the_profile_list_is_no_slower_than_the_admins(sites, clients, report, monkeypatch):
    rows, ratios = [], {part: [] for part in COMPARISONS}
    for (size, site), query, (part, (headers, admin_rows)) in product(
        zip(("1,000", "10,000"), sites, strict=True), ("", "?q=billing"), COMPARISONS.items()
    ):
        monkeypatch.setattr(ProfileAdmin, "list_per_page", admin_rows)
        theirs = site.visitor(clients["staff"], ADMIN_LIST + query)
        ours = site.visitor(clients["owner"], PROFILE_LIST + query, headers)
        assert theirs().status == ours().status == 200
        admin_ms, our_ms = map(p95, in_turns(theirs, ours, REQUESTS))
        ratios[part].append(our_ms / admin_ms)
        rows.append(
            {
                "Ours": f"{part}{', searched' if query else ''}",
                "Profiles": size,
                "p95 ms": f"{our_ms:.0f}",
                "Admin's rows": admin_rows,
                "Admin's p95 ms": f"{admin_ms:.0f}",
                "Ratio": f"{our_ms / admin_ms:.2f}×",
            }
        )
    report(f"The profile list beside Django admin's, on {connection.display_name}", rows)
    assert max(ratios["The page"]) <= 1


def p95_of_each(small, large):
    times = in_turns(small, large, FIRST_REQUESTS)
    if not is_plainly_flat(*times):
        times = in_turns(small, large, REQUESTS)
    return [p95(each) for each in times]


def in_turns(first, second, requests):
    """The times of each. Taking turns makes a busy moment on the host count against both."""
    times = {first: [], second: []}
    for number in range(requests):
        for visit in (first, second) if number % 2 else (second, first):
            times[visit].append(visit().ms)
    return list(times.values())


def is_plainly_flat(before, after):
    return median(after) / median(before) <= FLAT_MEDIAN and p95(after) / p95(before) <= FLAT_P95


def p95(times):
    return quantiles(times, n=20, method="inclusive")[-1]
