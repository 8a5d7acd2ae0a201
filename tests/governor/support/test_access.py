import pytest
from django.apps import apps
from django.contrib.auth.models import Group, Permission
from django.core import serializers
from django.core.management.sql import emit_post_migrate_signal
from django.urls import reverse

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.workspaces.models import ApiToken, AuditEvent, SignIn, User, Workspace
from governor.support import services
from governor.support.lists import admin_url
from governor.support.staff import READABLE, everyone, staff_add, staff_remove
from governor.support.urls import site
from tests.support.cast import PASSWORD
from tests.support.commands import agentsettings
from tests.support.deployment import deployment
from tests.support.pages import Pages, html


def every_page(rows):
    yield "/admin/"
    for model, row in rows.items():
        yield admin_url(model, "changelist")
        yield admin_url(model, "change", row.pk)
        if operation := site.get_model_admin(model).operation:
            yield operation.url(model, [row.pk])


def test_migrating_makes_the_group_and_takes_away_what_was_added(db):
    Group.objects.get(name="Support").permissions.set(
        Permission.objects.filter(codename="add_user")
    )
    emit_post_migrate_signal(0, False, "default")
    assert {each.codename for each in Group.objects.get(name="Support").permissions.all()} == {
        "view_workspace", "view_user", "view_profile", "view_profileversion", "view_run",
        "view_apitoken", "view_runnertoken", "view_auditevent", "disable_profile", "cancel_run",
        "revoke_apitoken", "revoke_runnertoken", "transfer_workspace", "view_storedrule",
        "view_machine", "view_workflowrun",
    }  # fmt: skip


def test_staff_must_meet_a_workspaces_sign_in_requirement(rows, staff, workspace, profile):
    def opened():
        return {model for model, row in rows.items() if staff.open(row).status_code == 200}

    Workspace.objects.update(sign_in=SignIn.SECOND_FACTOR)
    assert opened() == {User}
    assert "1 workspace is hidden" in html(staff.client.get("/admin/")).text
    assert profile.name not in html(staff.list(AuditEvent, profile=profile.pk)).text
    assert staff.do("disable", profile).status_code == 404
    assert staff.do("revoke", rows[ApiToken].user).status_code == 409
    User.objects.filter(pk=staff.user.pk).update(has_second_factor=True)
    assert opened() == set(rows)
    Workspace.objects.update(sign_in=SignIn.SSO)
    assert opened() == {User}


def test_only_staff_are_let_in(rows, staff, admin, outsider, client):
    others = [client, Pages(admin).client, Pages(outsider).client]
    for url in every_page(rows):
        assert staff.client.get(url).status_code == 200, url
        for other in others:
            for response in (other.get(url), other.post(url, {"reason": "Because"})):
                assert response.url.startswith("/admin/login/"), url
    assert Pages(admin).client.get("/admin/", follow=True).status_code == 403


def test_the_staff_flag_without_the_group_gives_nothing(rows, staff, profile):
    staff.user.groups.clear()
    home, *others = every_page(rows)
    assert "Acme" not in staff.client.get(home, {"q": "acme"}).text
    assert {staff.client.get(url).status_code for url in others} == {403}
    assert staff.do("disable", profile).status_code == 403
    with pytest.raises(Forbidden):
        services.disable_profile(services.Intervention(staff.user, "Because"), profile)


def test_staff_are_outsiders_on_a_workspaces_own_pages(staff, workspace, profile):
    assert staff.do("disable", profile).status_code == 302
    assert staff.client.get(workspace.url("profiles")).status_code == 404


def test_staff_with_no_workspace_are_shown_the_way(staff, member):
    assert html(staff.client.get("/", follow=True)).select("a[href='/admin/']")
    assert "/admin/" not in Pages(member).client.get("/workspaces/join").text


def test_it_never_takes_a_password_itself(staff, client):
    typed = {"username": staff.user.email, "password": PASSWORD}
    assert client.post("/admin/login/", typed).url.startswith(reverse("account_login"))
    assert "_auth_user_id" not in client.session

    form = html(client.get("/admin/runs/run/", follow=True))
    back = form.select_one("[name=next]")["value"]
    typed = {"login": staff.user.email, "password": PASSWORD, "next": back}
    assert client.post(reverse("account_login"), typed).url == "/admin/runs/run/"


def test_even_a_superuser_has_only_the_listed_models(owner, pages):
    assert owner.user.is_superuser
    served = {
        model
        for model in apps.get_models()
        for url in [f"/admin/{model._meta.app_label}/{model._meta.model_name}/"]
        if pages.client.get(url).status_code != 404
    }
    assert served == set(READABLE)
    for path in ("password_change/", "autocomplete/", "r/1/1/", "workspaces/user/1/password/"):
        assert pages.client.get(f"/admin/{path}").status_code == 404


def test_even_a_superuser_can_edit_nothing(rows, pages):
    def stored():
        return [serializers.serialize("json", model.objects.all()) for model in rows]

    before = stored()
    typed = {"name": "Mine", "email": "me@example.com", "is_staff": "", "post": "yes"}
    for model, row in rows.items():
        home = admin_url(model, "changelist")
        assert pages.client.post(f"{home}{row.pk}/change/", typed).status_code == 403
        assert pages.client.post(f"{home}{row.pk}/delete/", typed).status_code == 404
        assert pages.client.post(f"{home}add/", typed).status_code == 404
        pages.client.post(home, typed | {"action": "delete_selected", "_selected_action": row.pk})
    assert stored() == before


def test_removal_takes_effect_on_the_next_request(staff, owner):
    assert list(everyone()) == [owner.user, staff.user]
    staff_remove(" Support@Example.com ")
    assert staff.client.get("/admin/", follow=True).status_code == 403
    staff_remove(owner.user.email)
    assert not User.objects.filter(is_superuser=True).exists()
    with pytest.raises(NotFound, match="not support staff"):
        staff_remove(owner.user.email)


def test_who_cannot_be_added(member):
    with pytest.raises(NotFound, match="has no account"):
        staff_add("nobody@example.com")
    User.objects.filter(pk=member.user.pk).update(is_active=False)
    with pytest.raises(Conflict, match="deactivated"):
        staff_add(member.user.email)


def test_an_account_that_someone_else_made_first_is_not_taken_for_a_new_one(member):
    with pytest.raises(Conflict, match="already has an account"):
        staff_add(member.user.email, "the operator's own choice")
    assert member.user not in everyone()

    assert staff_add(member.user.email, PASSWORD).is_staff


def test_staff_cannot_be_the_first_user_who_is_trusted_with_the_host(db):
    with pytest.raises(Conflict, match="first owner"):
        staff_add("support@example.com", PASSWORD)


@pytest.mark.processes
def test_the_command(tmp_path):
    with deployment(tmp_path) as server:

        def support(*arguments, **variables):
            return agentsettings("support", *arguments, **server.environment, **variables)

        first = support("list").stdout.split()
        assert "has no account" in support("add", "help@example.com").stderr
        assert support("add", "help@example.com", AGENTSETTINGS_PASSWORD=PASSWORD).returncode == 0
        assert set(support("list").stdout.split()) == {*first, "help@example.com"}
        assert support("remove", "help@example.com").returncode == 0
        assert support("list").stdout.split() == first
