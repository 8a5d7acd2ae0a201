import json
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.auth import get_user
from django.contrib.sessions.models import Session
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.models import FactorSecret, Role, SignIn
from agentsettings.workspaces.services.accounts import reset_path_for
from agentsettings.workspaces.services.factors import factor_reset
from agentsettings.workspaces.services.invitations import invitation_create
from capabilities.secrets.rotation import reencrypt
from tests.support.api import Api
from tests.support.cast import PASSWORD
from tests.support.factors import add_factor, code_for
from tests.support.pages import Pages, html, text
from tests.support.races import race

OWNER = "owner@example.com"


@pytest.fixture
def factor(pages):
    return add_factor(pages)


def with_password(then="/"):
    client = Client()
    reply = client.post(
        reverse("account_login"), {"login": OWNER, "password": PASSWORD, "next": then}
    )
    client.is_asked = reply.url == reverse("second_factor_code")
    return client


def give(client, code):
    return client.post(reverse("second_factor_code"), {"code": code})


def signs_in(code):
    give(client := with_password(), code)
    return get_user(client).is_authenticated


def change(pages, code, **more):
    return pages.client.post(reverse("second_factor"), {"code": code, "password": PASSWORD} | more)


def logged(owner):
    events = owner.workspace.audit_events.filter(action__startswith="account.").order_by("id")
    return [(event.actor, event.action.removeprefix("account.")) for event in events]


def test_setting_up_takes_the_password_and_a_code_and_ends_other_sessions(pages, owner):
    elsewhere, form = Pages(owner).client, pages.client.get(reverse("second_factor"))
    key = html(form).pre.text
    other_tab = pages.client.get(reverse("second_factor"))
    wrong = pages.submit(form, "form", code=code_for(key), password="wrong")
    assert ("not your password" in text(wrong), html(wrong).pre.text) == (True, key)
    assert "code is wrong" in text(pages.submit(form, "form", code="0", password=PASSWORD))
    assert pages.submit(form, "form", key="!", code="0", password=PASSWORD).status_code == 409
    assert not with_password().is_asked

    shown = pages.submit(form, "form", code=(code := code_for(key)), password=PASSWORD)
    assert len(set(html(shown).pre.text.split())) == 10
    assert pages.submit(other_tab, "form", code=code, password=PASSWORD).status_code == 409
    assert (get_user(pages.client), get_user(elsewhere).is_authenticated) == (owner.user, False)
    assert not signs_in(code)
    assert logged(owner) == [(OWNER, "second_factor_added")]


def test_a_password_opens_nothing_until_a_fresh_code_follows(factor, owner):
    key, codes = factor
    invitation = invitation_create(owner, role=Role.MEMBER)
    joining = with_password()
    for path in ["/w/acme/settings/general", "/admin/", "/terminal", "/accounts/second-factor/"]:
        assert text(joining.get(path, follow=True), "h1") == "Enter your code"
    joining.post(reverse("join", args=[invitation]), {"email": OWNER, "password": PASSWORD})
    joining.post("/admin/login/", {"username": OWNER, "password": PASSWORD})
    assert not get_user(joining).is_authenticated
    joining.post(reverse("account_logout"))
    assert give(joining, code_for(key, 1)).url == reverse("account_login")

    client, code = with_password("/admin/"), code_for(key, 1)
    assert client.post(reverse("second_factor_code")).status_code == 422
    assert give(client, code_for(key, 3)).status_code == 422
    assert give(client, code).url == "/admin/"
    assert [signs_in(each) for each in (code, codes[0], codes[0])] == [False, True, False]
    assert logged(owner)[1:] == [(OWNER, "recovery_code_used")]


def test_a_recovery_code_works_once_in_a_race(transactional_db, factor):
    clients = [with_password(), with_password()]
    race(*(lambda client=client: give(client, factor[1][0]) for client in clients))
    assert sum(get_user(client).is_authenticated for client in clients) == 1


def test_a_password_reset_still_asks_for_the_code(factor, client):
    form = client.get(reset_path_for(OWNER), follow=True).request["PATH_INFO"]
    reply = client.post(form, dict.fromkeys(["password1", "password2"], "a much better secret"))
    assert (reply.url, get_user(client).is_authenticated) == (reverse("second_factor_code"), False)
    give(client, factor[1][0])
    assert get_user(client).is_authenticated


def test_ten_wrong_codes_lock_it_for_an_hour_in_every_browser(factor, pages, time_machine):
    client, code = with_password(), factor[1][0]
    assert all("is wrong" in text(give(client, "000")) for _ in range(10))
    assert "Too many" in text(give(with_password(), code))
    assert "Too many" in text(change(pages, code, remove=""))
    time_machine.move_to(timezone.now() + timedelta(minutes=61))
    assert signs_in(code)


def test_replacing_codes_and_turning_it_off_take_both_factors(factor, pages, owner):
    _, old = factor
    assert change(pages, old[0], password="wrong", remove="").status_code == 422
    assert change(pages, "000000", remove="").status_code == 422
    new = html(change(pages, old[0])).pre.text.split()
    assert (signs_in(old[1]), signs_in(new[0]), FactorSecret.objects.count()) == (False, True, 2)
    assert "9 recovery codes left" in text(pages.client.get(reverse("second_factor")))
    change(pages, new[1], remove="")
    assert (with_password().is_asked, FactorSecret.objects.count()) == (False, 0)
    assert {"recovery_codes_replaced", "second_factor_removed"} < {a for _, a in logged(owner)}


def test_its_secrets_are_encrypted_and_follow_a_new_key(transactional_db, factor, settings):
    key, _ = factor
    stored = [*Authenticator.objects.values("data"), *FactorSecret.objects.values()]
    assert key not in json.dumps([*stored, *(s.get_decoded() for s in Session.objects.all())])
    old = settings.ENCRYPTION_KEY
    settings.ENCRYPTION_KEY_FILE, settings.ENCRYPTION_KEY = None, f"a-new-key,{old}"
    reencrypt()
    settings.ENCRYPTION_KEY = "a-new-key"
    assert (signs_in(code_for(key, 1)), signs_in(factor[1][0])) == (True, True)


def test_the_operator_can_remove_it(factor, owner):
    waiting = with_password()
    factor_reset(OWNER.upper())
    assert give(waiting, factor[1][0]).status_code == 422
    assert get_user(with_password()) == owner.user
    assert logged(owner)[-1] == ("server command", "second_factor_removed")
    with pytest.raises(NotFound):
        factor_reset(OWNER)


def test_linking_single_sign_on_removes_it(provider, factor, pages):
    provider.sign_in(pages.client, OWNER, link="")
    assert Authenticator.objects.count() == FactorSecret.objects.count() == 0
    assert "Set a second factor there" in text(pages.client.get(reverse("second_factor")))


def test_an_owner_requires_it(provider, pages, owner, member, admin):
    assert pages.post("sign_in_require", SignIn.SECOND_FACTOR).status_code == 409
    add_factor(pages)
    provider.sign_in((linked := Pages(admin)).client, admin.user.email, link="")
    theirs, api = Pages(member), Api(member)
    dialog = pages.get("sign_in_require", SignIn.SECOND_FACTOR)
    assert text(dialog, "form li") == "member@example.com has no second factor"
    pages.post("sign_in_require", SignIn.SECOND_FACTOR)

    assert linked.get("general").status_code == 200
    assert "Add a second factor" in text(theirs.get("general"))
    assert "requires a second factor" in api.get("/projects").json()["detail"]
    _, codes = add_factor(theirs)
    assert (theirs.get("general").status_code, api.get("/projects").status_code) == (200, 200)
    change(theirs, codes[0], remove="")
    assert (theirs.get("general").status_code, api.get("/projects").status_code) == (403, 403)

    link = reverse("join", args=[invitation_create(owner, role=Role.MEMBER)])
    joined = Client().post(link, {"email": "new@example.com", "password": PASSWORD}, follow=True)
    assert "Add a second factor" in text(joined)
