import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from profiles.models import Profile, ProfileVersion
from tests.support.cast import launch
from tests.support.pages import html, text


def grow(profile, rows):
    """Brings both the workspace's profiles and this one's versions up to `rows`."""
    numbers = range(profile.versions.count() + 1, rows + 1)
    Profile.objects.bulk_create(
        Profile(workspace=profile.workspace, name=f"P{n}", slug=f"p{n}", tags=["t"])
        for n in numbers
    )
    ProfileVersion.objects.bulk_create(
        ProfileVersion(profile=profile, number=n, snapshot={}) for n in numbers
    )
    Profile.objects.filter(pk=profile.pk).update(version=rows)


@pytest.mark.parametrize(
    ("route", "proof"),
    [("profiles", "of 1,0"), ("profile_editor", "version 1000"), ("profile_versions", "of 1,000")],
)
def test_queries_do_not_grow_with_rows(pages, profile, route, proof):
    counts = []
    for rows in (10, 1000):
        grow(profile, rows)
        with CaptureQueriesContext(connection) as queries:
            response = pages.get(route, *([] if route == "profiles" else [profile.pk]))
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert proof in text(response)


@pytest.mark.parametrize("route", ["runs", "audit", "schedule_new"])
def test_a_picker_costs_the_same_for_any_number_of_profiles(owner, pages, profile, route):
    launch(owner, profile)
    costs = []
    for rows in (60, 120):
        grow(profile, rows)
        with CaptureQueriesContext(connection) as queries:
            response = pages.get(route)
        costs.append((len(queries), len(html(response).select("[name=profile] option"))))
    assert costs[0] == costs[1]
    assert costs[0][1] > 50
