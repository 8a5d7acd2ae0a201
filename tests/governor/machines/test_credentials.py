"""A machine's credential lasts while it is used, opens little, and can be ended."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from agentsettings.workspaces.models import ApiToken, Scope
from agentsettings.workspaces.services.accounts import password_change
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.tokens import token_revoke
from governor.gateway.sessions import Sessions, Unauthenticated
from governor.machines import services
from governor.machines.check_ins import Revoked
from governor.runs.machines import machine_for
from governor.runs.models import Machine
from tests.support.api import Api
from tests.support.machines import FACTS, Simulated


def client_of(credential):
    return Client(headers={"Authorization": f"Bearer {credential}"})


def test_connecting_again_replaces_the_credential_and_adds_no_machine(member):
    api = Api(member, Scope.RUN)
    first, second = (api.post("/machines", FACTS | {"key": "k"}).json() for _ in range(2))
    assert first["id"] == second["id"]
    assert machine_for(first["credential"]) is None
    assert machine_for(second["credential"]).user == member.user
    assert second["credential"] not in str(Machine.objects.values())
    assert api.post("/machines", FACTS | {"key": "another"}).json()["id"] != first["id"]


def test_connecting_is_refused_with_bad_facts_a_read_token_or_too_many(member, monkeypatch):
    api = Api(member, Scope.RUN)
    for bad in [{"name": " "}, {"clients": {"<b>": ""}}, {"key": "k" * 101}, {"colour": "red"}]:
        assert api.post("/machines", FACTS | bad).status_code == 422
    assert Api(member, Scope.READ).post("/machines", FACTS).status_code == 403
    monkeypatch.setattr(services, "MAX_MACHINES_EACH", 1)
    replies = [api.post("/machines", FACTS | {"key": key}) for key in "aab"]
    assert [reply.status_code for reply in replies] == [201, 201, 409]


def test_it_opens_only_its_own_machine(owner, post):
    client = client_of(Simulated(owner, post).credential)
    assert client.get("/api/v1/machines/current").json()["user"] == "owner@example.com"
    for path in ("machines", "runs", "profiles", "workspace"):
        assert client.get(f"/api/v1/{path}").status_code == 401
    assert client.post("/api/v1/machines", FACTS, "application/json").status_code == 401


def test_use_renews_it_and_disuse_ends_it(laptop):
    now = timezone.now()
    Machine.objects.update(expires_at=now + timedelta(hours=1))
    laptop.check_in(facts=FACTS | {"version": "9"})
    machine = Machine.objects.get()
    assert machine.expires_at > now + timedelta(days=89)
    assert machine.version == "9"
    Machine.objects.update(expires_at=now)
    assert machine_for(laptop.credential) is None
    with pytest.raises(Revoked):
        laptop.check_in()


def test_it_outlives_its_tokens_expiry_but_not_its_revocation(member):
    credential = Api(member, Scope.RUN).post("/machines", FACTS).json()["credential"]
    token = ApiToken.objects.get()
    ApiToken.objects.update(expires_at=timezone.now())
    assert machine_for(credential)
    token.save()
    token_revoke(member, token.pk)
    assert machine_for(credential) is None


def deactivate(user):
    user.is_active = False
    user.save()


@pytest.mark.parametrize("how", ["disconnect", "own", "admin", "remove", "password", "deactivate"])
def test_ending_it_ends_its_sessions(how, admin, member, laptop):
    laptop.start()
    laptop.check_in()
    assert Sessions().for_token(laptop.token)
    {
        "disconnect": lambda: client_of(laptop.credential).delete("/api/v1/machines/current"),
        "own": lambda: Api(member, Scope.RUN).delete(f"/machines/{laptop.row.pk}"),
        "admin": lambda: Api(admin).delete(f"/machines/{laptop.row.pk}"),
        "remove": lambda: member_remove(admin, member.user.pk),
        "password": lambda: password_change(member.user, "another long password"),
        "deactivate": lambda: deactivate(member.user),
    }[how]()
    assert machine_for(laptop.credential) is None
    with pytest.raises(Revoked):
        laptop.check_in()
    with pytest.raises(Unauthenticated):
        Sessions().for_token(laptop.token)


def test_a_member_sees_and_revokes_only_their_own(admin, member, laptop, post):
    theirs = Simulated(admin, post).row
    assert [each["id"] for each in Api(member).get("/machines").json()["items"]] == [laptop.row.pk]
    assert Api(admin).get("/machines").json()["count"] == 2
    assert Api(member).delete(f"/machines/{theirs.pk}").status_code == 404
    assert Api(admin, Scope.RUN).delete(f"/machines/{laptop.row.pk}").status_code == 403
