from datetime import timedelta

import pytest
from django.utils import timezone

from governor.runs import reports
from governor.runs.models import OutputLine, Run
from tests.support.api import Api
from tests.support.cast import make_profile


@pytest.fixture
def run(owner, api):
    make_profile(owner, retry_policy={"model_fallback": ["claude-haiku-4-5"]})
    body = {"project": "default", "profile": "helper", "model": "in-house", "local": True}
    return api.post("/runs", body).json()["id"]


def beat(api, run, first=0, *texts, **more):
    lines = [{"kind": "message", "text": text} for text in texts]
    return api.post(f"/runs/{run}/heartbeat", {"first": first, "lines": lines, **more}).json()


def silence(**time):
    Run.objects.update(last_seen_at=timezone.now() - timedelta(**time))


def test_a_repeated_heartbeat_stores_its_lines_once_up_to_the_limit(api, run, monkeypatch):
    monkeypatch.setattr(reports, "MAX_LINES", 3)
    beat(api, run, 0, "a", "b")
    beat(api, run, 0, "a", "b", "c", "d", "e")
    assert list(map(str, OutputLine.objects.all())) == ["a", "b", "c", reports.CUT_SHORT.text]


def test_a_heartbeat_after_a_long_sleep_keeps_the_run_alive(api, run):
    silence(hours=23)
    assert beat(api, run) == {"status": "running", "connected": False, "refusal": ""}
    assert timezone.now() - Run.objects.get().last_seen_at < timedelta(hours=1)


def test_a_cancelled_run_is_told_so_and_its_usage_still_counts_once(api, run):
    api.post(f"/runs/{run}/cancel")
    assert beat(api, run)["status"] == "cancelled"
    for cost in (2, 3):
        late = api.post(f"/runs/{run}/finish", {"status": "succeeded", "cost_usd": cost})
        assert late.status_code == 409
    assert (Run.objects.get().status, Run.objects.get().cost_usd) == ("cancelled", 2)


def test_only_its_launcher_reports_on_a_run(admin, run):
    assert Api(admin).post(f"/runs/{run}/heartbeat", {}).status_code == 403


def test_a_fallback_comes_from_the_chain_and_gets_the_bill(api, run):
    assert api.post(f"/runs/{run}/fallback", {"model": "claude-opus-5"}).status_code == 422
    api.post(f"/runs/{run}/fallback", {"model": "claude-haiku-4-5"})
    usage = {"input_tokens": 2_000_000, "cached_tokens": 1_000_000}
    ended = api.post(f"/runs/{run}/finish", {"status": "succeeded", **usage}).json()
    assert (ended["plan"]["origins"]["model"], ended["cost_usd"]) == ("quota fallback", 1.1)


def test_resuming_closes_a_dead_run_and_carries_its_conversation_on(api, run):
    beat(api, run, conversation="abc-123")
    assert "still going" in api.post(f"/runs/{run}/resume", {}).json()["detail"]
    silence(minutes=1)
    resumed = api.post(f"/runs/{run}/resume", {"prompt": "Go on"}).json()
    assert (resumed["thread"], resumed["conversation"]) == (run, "abc-123")
    assert (resumed["plan"]["profile"], resumed["plan"]["model"]) == ("helper", "in-house")
    assert Run.objects.get(pk=run).failure == "abandoned"


def test_a_plan_starts_nothing_and_refuses_what_a_launch_would(api, profile):
    body = {"project": "default", "profile": "helper"}
    assert api.post("/runs/plan", body).json()["max_turns"] == 500
    assert api.post("/runs/plan", body | {"profile": "missing"}).status_code == 403
    assert not Run.objects.exists()
