from datetime import timedelta

import pytest
import time_machine
from django.contrib.sessions.models import Session
from django.urls import reverse
from django.utils import timezone

from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.server.sweep import sweep
from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import Role, User, Workspace
from agentsettings.workspaces.services import invitations
from agentsettings.workspaces.services.accounts import deployment_set_up, setup_secret
from agentsettings.workspaces.services.members import member_set_role
from agentsettings.workspaces.services.workspaces import workspace_create
from governor.housekeeping import JOBS
from tests.support.cast import PASSWORD
from tests.support.pages import text
from tests.support.races import race, winners

FIRST = {"email": "First@Example.com", "password": PASSWORD, "workspace_name": "Équipe 7"}


def sign_in(client, password, email="owner@example.com", **headers):
    typed = {"login": email, "password": password}
    return client.post(reverse("account_login"), typed, headers=headers)


def test_the_setup_link_creates_one_owner_and_then_dies(db, client):
    link = reverse("setup", args=[setup_secret()])
    assert client.post(link, FIRST).url == "/w/equipe-7/overview"
    assert find_actor(User.objects.get(email="first@example.com"), "equipe-7").role is Role.OWNER
    assert client.post(link, FIRST | {"email": "second@example.com"}).status_code == 404


@pytest.mark.parametrize(("ticked", "default"), [({}, []), ({"coder_as_default": "on"}, ["coder"])])
def test_setup_offers_coder_as_the_default(db, client, ticked, default):
    client.post(reverse("setup", args=[setup_secret()]), FIRST | ticked)
    defaults = Workspace.objects.get().profiles.filter(is_workspace_default=True)
    assert [profile.slug for profile in defaults] == default


def test_a_wrong_setup_link_is_refused(db, client):
    assert client.post(reverse("setup", args=["0" * 64]), FIRST).status_code == 404
    assert not User.objects.exists()


def test_a_weak_password_saves_nothing(db, client):
    response = client.post(
        reverse("setup", args=[setup_secret()]), FIRST | {"password": "password"}
    )
    assert "too common" in text(response, "#id_password_error")
    assert not Workspace.objects.exists()


def test_racing_setups_make_one_owner(transactional_db):
    shared = {"secret": setup_secret(), "password": PASSWORD, "name": "", "workspace_name": "Acme"}
    jobs = [lambda n=n: deployment_set_up(email=f"{n}@example.com", **shared) for n in range(4)]
    assert len(winners(race(*jobs))) == User.objects.count() == 1


def test_racing_workspaces_of_one_name_each_get_a_slug(transactional_db, owner):
    made = race(*[lambda: workspace_create(owner.user, name="Twin")] * 3)
    assert sorted(each.workspace.slug for each in made) == ["twin", "twin-2", "twin-3"]


def test_sign_in_ignores_the_case_of_the_address(owner, client):
    assert sign_in(client, PASSWORD, "OWNER@example.com").url == "/"
    assert client.get("/").url == owner.workspace.url("overview")


def test_sign_in_is_throttled_under_any_host_header(owner, client):
    for port in range(8001, 8006):
        sign_in(client, "wrong", host=f"localhost:{port}")
    assert "Too many failed login attempts" in text(sign_in(client, PASSWORD))


def test_the_sweep_deletes_sessions_once_they_expire(owner, client):
    sign_in(client, PASSWORD)
    for days, kept in [(13, 1), (15, 0)]:
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            sweep(JOBS)
        assert Session.objects.count() == kept


def test_changing_the_password(pages, client):
    new = "a much better secret"
    data = {"oldpassword": PASSWORD, "password1": new, "password2": new}
    assert pages.client.post(reverse("account_change_password"), data).status_code == 302
    assert sign_in(client, PASSWORD).status_code == 200
    assert sign_in(client, new).status_code == 302


def test_an_invitation_link_works_once(pages, client):
    link = text(pages.post("invitation_new", role="admin"), "pre")
    assert client.post(link, {"email": "new@example.com", "password": PASSWORD}).status_code == 302
    assert find_actor(User.objects.get(email="new@example.com"), "acme").role is Role.ADMIN
    assert client.get(link).status_code == 404


def test_an_addressed_invitation_admits_nobody_else(owner, outsider):
    secret = invitations.invitation_create(owner, role=Role.MEMBER, email="new@example.com")
    with pytest.raises(Forbidden, match="is for new@"):
        invitations.invitation_accept(secret, outsider.user)


def test_an_invitation_cannot_take_over_an_account(owner, outsider, client):
    link = reverse("join", args=[invitations.invitation_create(owner, role=Role.MEMBER)])
    response = client.post(link, {"email": outsider.user.email, "password": "another password"})
    assert "already has an account" in text(response, "#id_email_error")


def test_an_invitation_expires(owner):
    secret = invitations.invitation_create(owner, role=Role.MEMBER)
    with time_machine.travel(timezone.now() + timedelta(days=8)), pytest.raises(NotFound):
        invitations.open_invitation(secret)


def test_an_invitation_dies_with_its_senders_role(owner, admin):
    secret = invitations.invitation_create(admin, role=Role.ADMIN)
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    with pytest.raises(NotFound):
        invitations.open_invitation(secret)


def test_a_person_can_have_several_workspaces(pages):
    response = pages.client.post(reverse("workspace_new"), {"name": "Acme"}, follow=True)
    assert response.request["PATH_INFO"].startswith("/w/acme-2/")
    assert text(response, "#workspace-menu .truncate") == "Acme acme Acme acme-2"
