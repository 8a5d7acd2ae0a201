import json
import sqlite3

import httpx2
import pytest

from tests.support.deployment import deployment

pytestmark = pytest.mark.processes


def test_logs_are_json_lines_that_name_the_request_and_hold_no_token(tmp_path, monkeypatch):
    monkeypatch.delenv("TEST_DATABASE_URL", raising=False)
    with deployment(tmp_path, AGENTSETTINGS_ACCESS_LOG=1) as deployed:
        link = f"{deployed.url}/join/secret-in-path?next=secret-in-query"
        httpx2.post(link, trust_env=False, timeout=60)  # Without a CSRF token.
        database = sqlite3.connect(deployed.home / "agentsettings.sqlite3")
        database.executescript("UPDATE workspaces_workspace SET created_at = x'00ff'")
        database.close()
        broken = deployed.api.get("/projects")

    assert broken.status_code == 500
    assert not any(secret in deployed.log() for secret in ("secret-in", deployed.token))
    lines = [json.loads(line) for line in deployed.log().splitlines()[1:]]
    assert "Forbidden (CSRF cookie not set.): /join/<str:secret>" in str(lines)
    error, access = (
        line for line in lines if line.get("request_id") == broken.headers["X-Request-ID"]
    )
    assert (error["level"], error["exception"][:9]) == ("ERROR", "Traceback")
    assert (access["method"], access["route"], access["status"]) == ("GET", "/api/v1/projects", 500)
