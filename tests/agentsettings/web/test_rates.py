import httpx2
import pytest

from agentsettings.client.api import Api, Unreachable
from agentsettings.web import limits
from tests.support.cast import launch
from tests.support.pages import Pages


@pytest.fixture
def clock(settings, monkeypatch):
    settings.REQUESTS_PER_MINUTE, settings.READS_PER_MINUTE = 2, 1
    now = [615.0]
    monkeypatch.setattr(limits, "monotonic", lambda: now[0])
    return now


@pytest.fixture
def web(clock, server):
    with httpx2.Client(base_url=server, verify=False, trust_env=False, timeout=60) as client:
        yield client


def test_each_caller_has_its_own_requests_each_minute(web, clock, api, owner, member):
    def as_person(actor):
        return {"Cookie": f"sessionid={Pages(actor).client.session.session_key}"}

    by_token = {"Authorization": f"Bearer {api.token}"}
    for path, headers in [
        ("/api/v1/projects", by_token),
        (owner.workspace.url("general"), as_person(owner)),
        (owner.workspace.url("general"), as_person(member)),
        ("/healthz", {}),
    ]:
        replies = [web.get(path, headers=headers) for _ in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, 429]
        assert "the limit is 2 a minute" in replies[-1].text
        assert replies[-1].headers["Retry-After"] == "45"
    with pytest.raises(Unreachable, match="Too many requests"):  # So a launcher tries again.
        Api(str(web.base_url), api.token).get("/projects")
    clock[0] += 45
    assert web.get("/api/v1/projects", headers=by_token).status_code == 200


def test_refused_calls_cannot_fill_the_audit_log(web, owner, profile):
    token = launch(owner, profile).token
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "made_up"}}
    replies = [
        web.post("/mcp", json=call, headers={"Authorization": f"{scheme} {token}", "Accept": "*/*"})
        for scheme in ["Bearer", "bearer", "BEARER", "Bearer ", "Bearer  "]
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429, 429]
    assert "the limit is 3 a minute" in replies[-1].json()["error"]["message"]
    assert owner.workspace.audit_events.filter(rule="no such tool").count() == 3
