import subprocess
import sys

import httpx2
import pytest

from agentsettings.workspaces.services.logins import MOST_PER_ADDRESS
from tests.support.commands import ROOT, environment
from tests.support.deployment import deployment

PUBLIC_URL = "https://agents.example.com"
PROXIED = {"Host": "agents.example.com", "X-Forwarded-Proto": "https"}


def python(tmp_path, *arguments, **variables):
    variables = environment(AGENTSETTINGS_HOME=str(tmp_path), **variables)
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)


def test_the_deployment_check_is_clean_under_https(tmp_path):
    check = ["manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = python(tmp_path, *check, AGENTSETTINGS_PUBLIC_URL=PUBLIC_URL)
    assert "no issues (0 silenced)" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"AGENTSETTINGS_PUBLIC_URL": "agents.example.com"}, "must look like https://"),
        ({"AGENTSETTINGS_PUBLIC_URL": f"{PUBLIC_URL}?a"}, "must look like https://"),
        ({"AGENTSETTINGS_PROXIES": "*"}, "AGENTSETTINGS_PROXIES: '*' does not"),
    ],
)
def test_a_wrong_variable_stops_the_start(tmp_path, variables, complaint):
    assert complaint in python(tmp_path, "-c", "import agentsettings.settings", **variables).stderr


def test_only_the_health_check_answers_under_any_host_name(db, client):
    assert client.get("/healthz", headers={"Host": "192.0.2.7:8000"}).status_code == 200
    assert client.get("/", headers={"Host": "192.0.2.7:8000"}).status_code == 400


def ask_to_log_in(server, forwarded_for):
    headers = PROXIED | {"X-Forwarded-For": forwarded_for}
    return server.api.post("/logins", json={"machine": "laptop"}, headers=headers).status_code


@pytest.mark.processes
def test_behind_a_proxy_on_the_same_machine(tmp_path):
    with deployment(tmp_path, AGENTSETTINGS_PUBLIC_URL=PUBLIC_URL) as server:
        page = f"{server.url}/accounts/login/"
        assert httpx2.get(page).headers["Location"] == f"{PUBLIC_URL}/accounts/login/"
        assert httpx2.get(f"{server.url}/healthz", headers={"Host": "192.0.2.7"}).is_success
        headers = httpx2.get(page, headers=PROXIED).headers
        assert "Secure" in headers["Set-Cookie"]
        assert "max-age=31536000" in headers["Strict-Transport-Security"]

        claims = [f"198.51.100.{n}, 192.0.2.1" for n in range(MOST_PER_ADDRESS + 1)]
        assert [ask_to_log_in(server, claim) for claim in claims][-2:] == [201, 429]
        assert ask_to_log_in(server, "192.0.2.2") == 201


@pytest.mark.processes
def test_a_peer_that_is_not_the_proxy_cannot_choose_its_address(tmp_path):
    variables = {"AGENTSETTINGS_PUBLIC_URL": PUBLIC_URL, "AGENTSETTINGS_PROXIES": "192.0.2.0/24"}
    with deployment(tmp_path, **variables) as server:
        claims = [f"198.51.100.{n}" for n in range(MOST_PER_ADDRESS + 1)]
        assert [ask_to_log_in(server, claim) for claim in claims][-2:] == [201, 429]
