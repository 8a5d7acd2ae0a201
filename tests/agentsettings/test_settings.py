import subprocess
import sys

import httpx2
import pytest

from agentsettings.workspaces.services.tokens import MOST_LOGINS_PER_ADDRESS
from tests.support.commands import ROOT, agentsettings, environment
from tests.support.deployment import EMAIL, deployment
from tests.support.pages import html, text
from tests.support.sso import providing

PUBLIC_URL = "https://agents.example.com"
OIDC = {"AGENTSETTINGS_OIDC_CLIENT_ID": "a", "AGENTSETTINGS_OIDC_CLIENT_SECRET": "b"}
KEYS = {"AGENTSETTINGS_SECRET_KEY": "$a key", "AGENTSETTINGS_ENCRYPTION_KEY": "$another"}
PROXIED = {"Host": "agents.example.com", "X-Forwarded-Proto": "https"}


def python(tmp_path, *arguments, **variables):
    variables = environment(AGENTSETTINGS_HOME=str(tmp_path), **variables)
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)


def test_the_deployment_check_is_clean_under_https(tmp_path):
    check = ["manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = python(tmp_path, *check, AGENTSETTINGS_PUBLIC_URL=PUBLIC_URL)
    assert "no issues (2 silenced)" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"AGENTSETTINGS_PUBLIC_URL": "agents.example.com"}, "must look like https://"),
        ({"AGENTSETTINGS_PUBLIC_URL": f"{PUBLIC_URL}?a"}, "must look like https://"),
        ({"AGENTSETTINGS_PROXIES": "*"}, "AGENTSETTINGS_PROXIES: '*' does not"),
        ({"AGENTSETTINGS_REQUESTS_PER_MINUTE": "6,000"}, "above zero, such as 6000."),
        ({"AGENTSETTINGS_APPROVAL_MINUTES": "0"}, "above zero, such as 30."),
        (KEYS | {"DATABASE_URL": "db.example.com/agents"}, "DATABASE_URL must look like"),
        (KEYS | {"DATABASE_URL": "postgres://a:b/c@db/agents"}, "DATABASE_URL must look like"),
        ({"EMAIL_URL": "mail.example.com:587"}, "EMAIL_URL must look like"),
        ({"AGENTSETTINGS_OIDC_CLIENT_ID": "a"}, "needs both"),
        (OIDC | {"AGENTSETTINGS_OIDC_ISSUER": "http://id.example.com"}, "must start with https"),
    ],
)
def test_a_wrong_variable_stops_the_start(tmp_path, variables, complaint):
    assert complaint in python(tmp_path, "-c", "import agentsettings.settings", **variables).stderr


def test_a_key_may_start_with_a_dollar_and_a_blank_variable_is_none(tmp_path):
    code = "from agentsettings.settings import *; print(SECRET_KEY, READS_PER_MINUTE)"
    result = python(tmp_path, "-c", code, **KEYS, AGENTSETTINGS_READS_PER_MINUTE="")
    assert result.stdout == "$a key 600\n", result.stderr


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
        assert httpx2.get(page, timeout=60).headers["Location"] == f"{PUBLIC_URL}/accounts/login/"
        assert httpx2.get(
            f"{server.url}/healthz", headers={"Host": "192.0.2.7"}, timeout=60
        ).is_success
        headers = httpx2.get(page, headers=PROXIED, timeout=60).headers
        assert "Secure" in headers["Set-Cookie"]
        assert headers["Strict-Transport-Security"] == "max-age=31536000"

        claims = [f"198.51.100.{n}, 192.0.2.1" for n in range(MOST_LOGINS_PER_ADDRESS + 1)]
        assert [ask_to_log_in(server, claim) for claim in claims][-2:] == [201, 429]
        assert ask_to_log_in(server, "192.0.2.2") == 201


@pytest.mark.processes
def test_a_peer_that_is_not_the_proxy_cannot_choose_its_address(tmp_path):
    variables = {"AGENTSETTINGS_PUBLIC_URL": PUBLIC_URL, "AGENTSETTINGS_PROXIES": "192.0.2.0/24"}
    with deployment(tmp_path, **variables) as server:
        claims = [f"198.51.100.{n}" for n in range(MOST_LOGINS_PER_ADDRESS + 1)]
        assert [ask_to_log_in(server, claim) for claim in claims][-2:] == [201, 429]


@pytest.mark.processes
def test_without_a_provider_its_libraries_stay_out_of_memory(tmp_path):
    code = "import sys, agentsettings.urls; print([m for m in sys.modules if 'socialaccount' in m])"
    result = python(tmp_path, "manage.py", "shell", "--no-imports", "--command", code)
    assert result.stdout == "[]\n", result.stderr


@pytest.mark.processes
def test_a_real_server_resets_a_password_by_command_and_links_a_provider(tmp_path):
    with (
        providing() as provider,
        deployment(tmp_path, AGENTSETTINGS_OIDC_ISSUER=f"{provider.url}/", **OIDC) as server,
        httpx2.Client(
            base_url=server.url, follow_redirects=True, trust_env=False, timeout=60
        ) as browser,
    ):

        def submit(url, **data):
            return browser.post(
                url, data=data, headers={"X-CSRFToken": browser.cookies["csrftoken"]}
            )

        variables = server.environment | {"AGENTSETTINGS_PUBLIC_URL": server.url}
        form = browser.get(agentsettings("reset-password", EMAIL, **variables).stdout.strip())
        submit(form.url, password1="a much better secret", password2="a much better secret")
        provider.knows("owner", EMAIL)
        url = html(submit("/accounts/sso/", link="")).select_one("a.button")["href"]
        assert "From now on, you sign in with" in text(browser.post(url, data={"sub": "owner"}))

        # A backup moves between environments with and without a provider.
        sso = {name: value for name, value in variables.items() if "OIDC" in name}
        plain = {name: value for name, value in variables.items() if name not in sso}
        for name, source, target in [("from", variables, {}), ("to", plain, sso)]:
            backup, home = tmp_path / f"{name}.zip", str(tmp_path / name)
            assert agentsettings("backup", backup, **source).stderr == ""
            assert agentsettings("restore", backup, AGENTSETTINGS_HOME=home, **target).stderr == ""
