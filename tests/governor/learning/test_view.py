import pytest
from django.utils import timezone

from governor.learning.models import Observation, Watch
from governor.learning.views import charts
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.outcomes import feed
from tests.support.pages import Pages, html, text

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"


@pytest.fixture
def drifted(owner):
    profile = make_profile(owner, persona="Good", candidate_models=[SONNET, OPUS])
    feed(profile, SONNET, [1] * 30)
    profile = profile_update(owner, profile, {"persona": "<b>Bad</b>"})
    feed(profile, SONNET, [0] * 10)
    return profile


def test_each_role_sees_its_own_share(pages, api, admin, member, drifted):
    seen = api.get("/profiles/helper/governor").json()
    assert seen["frozen"] is True
    assert seen["proposals"][0]["diff"] == {"persona": {"before": "<b>Bad</b>", "after": "Good"}}
    page = pages.get("profile_governor", drifted.pk)
    assert seen["proposals"][0]["evidence"]["summary"] in text(page, "#proposals")
    assert "<b>Bad</b>" in text(page, "#proposals del")
    assert html(page).select(".chart .drift")

    hidden = {"frozen": None, "drift": None, "proposals": None}
    assert Api(admin).get("/profiles/helper/governor").json() == seen | hidden
    page = Pages(admin).get("profile_governor", drifted.pk)
    assert html(page).select(".chart .version")
    assert not html(page).select("#drift, #proposals, .chart .drift, [aria-label*=drift]")

    assert Api(member).get("/profiles/helper/governor").status_code == 403
    page = Pages(member).get("profile_governor", drifted.pk)
    assert "This view is for owners and admins" in text(page)
    assert SONNET not in text(page)


def test_an_owner_rejects_then_lifts_the_freeze(pages, api, drifted):
    proposal = drifted.decisions.first()
    pages.post("proposal_decide", proposal.pk, verdict="reject")
    seen = api.get("/profiles/helper/governor").json()
    assert (seen["frozen"], len(seen["proposals"])) == (True, 1)
    lifted = api.post("/profiles/helper/governor/lift").json()
    assert (lifted["frozen"], lifted["proposals"]) == (False, [])
    assert pages.post("freeze_lift", drifted.pk).status_code == 409


def test_the_table_never_shows_a_missing_figure_as_zero(owner, api, pages):
    profile = make_profile(owner, candidate_models=[SONNET, OPUS])
    feed(profile, SONNET, [1, 1, 1, 0], cost=0.75)
    feed(profile, "home-made", [1], cost=None)
    rows = api.get("/profiles/helper/governor").json()["models"]
    assert [(r["model"], r["role"], r["runs"], r["mean_cost"], r["net_value"]) for r in rows] == [
        (SONNET, "incumbent", 4, 0.75, 3),
        (OPUS, "candidate", 0, None, None),
        ("home-made", "not_a_candidate", 1, None, None),
    ]
    assert "75% 30\N{EN DASH}95% $0.75 $3.00" in text(pages.get("profile_governor", profile.pk))


def test_charts_read_only_the_latest_outcomes(profile, monkeypatch):
    monkeypatch.setattr(charts, "LATEST", 500)
    Observation.objects.bulk_create(
        Observation(profile=profile, version=1, success=n >= 100, created_at=timezone.now())
        for n in range(600)
    )
    success, cost = charts.history_of(profile, with_drift=True).charts
    assert [point.value for point in success.points] == ["100%"] * charts.MOST_POINTS
    assert cost.points == []


def test_an_admin_rates_an_ended_run(owner, member, api, pages, profile):
    run = launch(member, profile).run
    assert api.post(f"/runs/{run.pk}/rate", {"success": True}).status_code == 409
    Api(member).post(f"/runs/{run.pk}/finish", {"status": "succeeded"})
    page = pages.get("run", run.pk)
    assert run.plan["model_reason"] in text(page)
    assert "learns nothing from it" in text(page)

    pages.submit(page, "[aria-label=Rating]", rating="bad")
    assert Observation.objects.get().success is False
    assert api.post(f"/runs/{run.pk}/rate", {"success": "maybe"}).status_code == 422
    api.post(f"/runs/{run.pk}/rate", {"success": True})
    assert Observation.objects.get().success is True


@pytest.mark.parametrize("success", [True, False])
def test_rating_runs_from_before_a_lifted_freeze_keeps_the_rate_a_share(api, profile, success):
    task = {"project": "default", "profile": "helper", "model": SONNET}
    runs = [api.post("/runs", task).json()["id"] for _ in range(3)]
    for run in runs:
        api.post(f"/runs/{run}/finish", {"status": "failed" if success else "succeeded"})
    feed(profile, SONNET, [success] * 30)
    Watch.objects.update(frozen_at=timezone.now())
    api.post("/profiles/helper/governor/lift")

    for run in runs:
        api.post(f"/runs/{run}/rate", {"success": success})

    incumbent = api.get("/profiles/helper/governor").json()["models"][0]
    assert (incumbent["runs"], incumbent["success"]["value"]) == (10, int(success))
