import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cast import launch
from tests.support.deployment import deployment
from tests.support.mcp import connected
from tests.support.server import eventually

TOKEN = "for the scraper"


def get(url, **headers):
    return httpx2.get(url, headers=headers, verify=False, trust_env=False, timeout=60)


def scrape(server):
    response = get(f"{server}/metrics", Authorization=f"Bearer {TOKEN}", Host="10.0.0.5:8000")
    return {
        (sample.name.removeprefix("agentsettings_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(response.raise_for_status().text)
        for sample in family.samples
    }


def test_metrics_need_their_own_token(server, settings):
    assert get(f"{server}/metrics", Authorization="Bearer").status_code == 404
    settings.METRICS_TOKEN = TOKEN
    for wrong in ("", "Bearer", "Bearer guess", f"Basic {TOKEN}"):
        assert get(f"{server}/metrics", Authorization=wrong).status_code == 401


def test_metrics_count_requests_calls_and_what_is_waiting(server, settings, owner, profile):
    settings.METRICS_TOKEN = TOKEN
    before = scrape(server)
    get(f"{server}/api/v1/profiles/private-name")
    with connected(server, launch(owner, profile).token) as agent:
        agent.result("run.context")
        agent.refusal("project.create")
    after = scrape(server)

    def growth(*key):
        return after[key] - before.get(key, 0)

    assert growth("requests_total", "/api/v1/profiles/<slug>", "401") == 1
    assert growth("tool_calls_total", "allowed") == growth("tool_calls_total", "denied") == 1
    assert (after["runs", "running"], after["runs", "queued"]) == (1, 0)
    assert after[("database_up",)] == 1
    assert "private-name" not in str(after)


@pytest.mark.processes
def test_any_worker_reports_the_counts_of_all(tmp_path):
    with deployment(tmp_path, workers=2, AGENTSETTINGS_METRICS_TOKEN=TOKEN) as deployed:
        for _ in range(60):
            get(f"{deployed.url}/api/v1/projects")

        def count():
            return scrape(deployed.url)["requests_total", "/api/v1/projects", "401"]

        eventually(lambda: count() == 60)  # A request is counted after its reply.
        assert {count() for _ in range(20)} == {60}
