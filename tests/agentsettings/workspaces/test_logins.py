import json
import subprocess

import pytest
from django.test import Client
from django.utils import timezone

from agentsettings.workspaces.access import set_role
from agentsettings.workspaces.models import ApiToken, LoginRequest
from agentsettings.workspaces.services import tokens
from agentsettings.workspaces.services.tokens import token_authenticate
from tests.support.commands import COMMAND, agentsettings, environment
from tests.support.pages import Pages


def post(path, body, **extra):
    return Client().post(f"/api/v1/{path}", body, content_type="application/json", **extra)


def start(**body):
    return post("logins", {"machine": "laptop", **body}).json()


def collect(login):
    return post("logins/collect", {"secret": login["secret"]}).json()


def answer(actor, code, **form):
    return Pages(actor).client.post(f"/terminal?code={code}", form or {"workspace": "acme"})


def test_a_confirmed_login_gives_one_token_once(member):
    login = start()
    assert collect(login)["status"] == "pending"
    answer(member, login["code"].lower().replace("-", " "))
    assert not ApiToken.objects.exists()
    assert collect({"secret": login["code"]})["status"] == "expired"

    token = collect(login)["token"]
    actor = token_authenticate(token)
    assert (actor.user, actor.workspace, actor.scope) == (member.user, member.workspace, "run")
    assert collect(login)["status"] == "expired"
    assert ApiToken.objects.get().name == "laptop"
    stored = str([*LoginRequest.objects.values(), *ApiToken.objects.values()])
    assert token not in stored
    assert login["secret"] not in stored


def test_the_first_answer_stands(member, owner):
    login = start()
    answer(member, login["code"], deny="")
    assert "No login is waiting" in answer(owner, login["code"]).text
    assert collect(login)["status"] == "denied"


def test_a_login_expires(member):
    unanswered, uncollected = start(), start()
    answer(member, uncollected["code"])
    LoginRequest.objects.update(expires_at=timezone.now())
    assert "No login is waiting" in answer(member, unanswered["code"]).text
    assert collect(uncollected)["status"] == "expired"
    start()
    assert LoginRequest.objects.count() == 1


def test_nobody_confirms_more_than_they_have(member, outsider, admin):
    login = start(scope="admin")
    assert "Only a workspace owner or admin" in answer(member, login["code"]).text
    answer(outsider, login["code"])
    assert collect(login)["status"] == "pending"
    answer(admin, login["code"])
    assert token_authenticate(collect(login)["token"]).can_manage


def test_someone_removed_after_confirming_gets_nothing(member):
    login = start()
    answer(member, login["code"])
    set_role(member.user, member.workspace, None)
    assert collect(login)["status"] == "denied"


def test_waiting_logins_are_bounded(db, monkeypatch):
    monkeypatch.setattr(tokens, "MOST_LOGINS_PER_ADDRESS", 2)
    monkeypatch.setattr(tokens, "MOST_LOGINS", 3)
    statuses = [
        post("logins", {"machine": "laptop"}, REMOTE_ADDR=f"192.0.2.{host}").status_code
        for host in [1, 1, 1, 2, 3]
    ]
    assert statuses == [201, 201, 429, 201, 429]


@pytest.mark.parametrize("body", [{"machine": ""}, {"machine": "x" * 101}, {"scope": "root"}])
def test_bad_input_names_its_field(db, body):
    assert start(**body)["errors"].keys() == body.keys()


def test_the_command_saves_a_private_token(server, member, tmp_path):
    command = [*COMMAND, "login", f"{server}/w/acme/runs", "--no-browser"]
    variables = environment(AGENTSETTINGS_HOME=str(tmp_path))
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        code = process.stdout.readline().split()[-1].rstrip(".")
        answer(member, code)
        output = process.stdout.read()
    assert f"{server}/terminal?code={code}" in output
    assert f"Logged in to Acme as {member.user.email}" in output
    file = tmp_path / "login.json"
    saved = json.loads(file.read_text())
    assert (saved["url"], file.stat().st_mode & 0o777) == (server, 0o600)
    assert token_authenticate(saved["token"]).user == member.user


def test_the_command_wants_a_whole_address(tmp_path):
    result = agentsettings("login", "localhost:8000", AGENTSETTINGS_HOME=str(tmp_path))
    assert "starting with https://" in result.stderr
