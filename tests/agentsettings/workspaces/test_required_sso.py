"""A workspace that requires single sign-on, and a real provider that confirms its people."""

import json
from datetime import timedelta

import jwt
import pytest
from django.contrib.auth import get_user
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from agentsettings.common import vault
from agentsettings.common.errors import Conflict, NotFound
from agentsettings.workspaces.access import Barred, find_actor
from agentsettings.workspaces.models import RefreshToken, Role, Scope, SignIn, User
from agentsettings.workspaces.services.accounts import reset_path_for
from agentsettings.workspaces.services.invitations import invitation_create, open_invitation
from agentsettings.workspaces.services.members import member_remove
from agentsettings.workspaces.services.sign_in import sign_in_allow_passwords
from agentsettings.workspaces.services.tokens import login_collect, login_start
from agentsettings.workspaces.services.workspaces import workspace_create
from agentsettings.workspaces.sso import confirming, oidc
from governor.gateway.sessions import Sessions
from governor.housekeeping import JOBS
from governor.machines.check_ins import CheckIns
from governor.support.staff import staff_add
from governor.triggers import schedules
from tests.support import oauth
from tests.support.api import Api
from tests.support.cast import PASSWORD, launch
from tests.support.factors import add_factor
from tests.support.machines import Simulated
from tests.support.pages import Pages, html, text
from tests.support.races import race

MEMBER, TOKEN, DISCOVERY = (
    "member@example.com",
    "/oauth2/token",
    "/.well-known/openid-configuration",
)
EVERYWHERE = {"page", "api", "machine", "run"}


class Person:
    """A member with one of each thing that acts in their name."""

    def __init__(self, actor, provider):
        self.actor, self.provider = actor, provider
        self.pages, self.api, self.run_token = Pages(actor), Api(actor), launch(actor).token
        self.gateway, check_ins = Sessions(), CheckIns()
        self.laptop = Simulated(
            actor, lambda key, sent: json.loads(check_ins.answer(key, json.dumps(sent)))
        )

    def sign_in(self, **options):
        return self.provider.sign_in(self.pages.client, self.actor.user.email, **options)

    def reach(self):
        def is_admitted(attempt, *args):
            try:
                return attempt(*args)
            except Barred:
                return False

        tried = {
            "page": self.pages.get("tokens").status_code == 200,
            "api": self.api.get("/projects").status_code == 200,
            "machine": is_admitted(self.laptop.check_in),
            "run": is_admitted(self.gateway.for_token, self.run_token),
        }
        return {way for way, is_open in tried.items() if is_open}


@pytest.fixture
def require(provider, pages, owner):
    for_a_month = timezone.now() + timedelta(days=30)
    User.objects.filter(pk=owner.user.pk).update(
        sso_issuer=provider.url, confirmed_until=for_a_month
    )
    return lambda: pages.post("sign_in_require", SignIn.SSO)


@pytest.fixture
def person(provider, member, require):
    person = Person(member, provider)
    person.sign_in(link="")
    require()
    return person


@pytest.fixture
def later(time_machine):
    """Lets time pass, and then does what the sweep and its task would."""

    def wait(**time):
        time_machine.move_to(timezone.now() + timedelta(**time))
        confirming.keep_confirming()
        confirming.confirm_those_due.call()

    return wait


def logged(workspace):
    events = workspace.audit_events.filter(action__startswith="sign_in.").order_by("id")
    return [f"{event.actor} {event.wording} {event.target}" for event in events]


def groups(person):
    return set(person.actor.user.claimed_groups.values_list("name", flat=True))


def test_the_switch_cannot_lock_its_owner_out(pages, workspace, request):
    assert "not set up on this server" in text(pages.post("sign_in_require", SignIn.SSO))
    request.getfixturevalue("provider")
    assert "would lock you out" in text(pages.get("sign_in_require", SignIn.SSO))
    assert pages.post("sign_in_require", SignIn.SSO).status_code == 409
    assert pages.post("sign_in_require", "nothing").status_code == 404
    assert not logged(workspace)


def test_it_says_whom_it_suspends_and_linking_restores_them(provider, require, pages, member):
    person = Person(member, provider)
    assert person.reach() == EVERYWHERE
    dialog = pages.get("sign_in_require", SignIn.SSO)
    assert text(dialog, "form li") == f"{MEMBER} is not linked to single sign-on"
    require()
    require()
    assert person.reach() == set()
    elsewhere = workspace_create(member.user, name="Side project")
    assert person.pages.client.get(elsewhere.workspace.url("tokens")).status_code == 200

    barred = html(person.pages.get("tokens"))
    assert barred.select_one("button[name=link]")
    back = person.sign_in(link="", next=barred.select_one("[name=next]")["value"])
    assert (back.request["PATH_INFO"], person.reach()) == ("/w/acme/settings/tokens", EVERYWHERE)
    assert logged(member.workspace) == [
        "owner@example.com changed the sign-in requirement of Acme",
        f"single sign-on confirmed {MEMBER}",
    ]


def test_someone_who_is_barred_gets_no_new_credential(require, member):
    tokens, browser = oauth.tokens_for(member), Pages(member).client
    machine = Client(headers={"Authorization": f"Bearer {Simulated(member).credential}"})
    require()
    login, secret = login_start(machine="laptop", scope=Scope.RUN, address="127.0.0.1")
    confirmed = browser.post(f"/terminal?code={login.code}", {"workspace": "acme"})
    assert "Acme requires single sign-on" in text(confirmed, "h1")
    assert login_collect(secret).status == "pending"
    assert browser.post(oauth.asking(), {"project": "default"}).status_code == 403
    assert oauth.refresh(tokens)["error"] == "invalid_grant"
    with pytest.raises(Barred):
        Sessions().for_token(tokens["access_token"])
    assert machine.delete("/api/v1/machines/current").status_code == 204


def test_the_audit_schedule_of_someone_who_is_barred_starts_nothing(require, admin, profile):
    schedules.evaluation_schedule_set(admin, profile, cron="0 3 * * *", timezone="UTC")
    require()
    schedules.fire(schedules.evaluation_schedule_of(profile))
    assert "requires single sign-on" in schedules.evaluation_schedule_of(profile).refusal


def test_an_invitation_takes_only_single_sign_on(provider, require, owner, admin, outsider, client):
    secret, admins = (invitation_create(each, role=Role.MEMBER) for each in (owner, admin))
    require()
    link = reverse("join", args=[secret])
    assert not html(client.get(link)).select("[type=password]")
    client.post(link, {"email": "new@example.com", "password": PASSWORD})
    assert Pages(outsider).client.post(link).status_code == 403
    assert "works again once admin@" in text(
        provider.sign_in(client, "new@example.com", invitation=admins)
    )
    assert open_invitation(secret)
    assert not User.objects.filter(email="new@example.com")
    assert provider.sign_in(client, "new@example.com", invitation=secret).status_code == 200
    assert find_actor(get_user(client), "acme")


def test_someone_disabled_at_the_provider_is_out_in_15_minutes(provider, person, later, workspace):
    provider.disables(MEMBER)
    later(minutes=14)
    assert person.reach() == EVERYWHERE
    later(minutes=2)
    assert person.reach() == set()
    assert not get_user(person.pages.client).is_authenticated
    assert "must sign in again" in person.api.get("/projects").json()["detail"]
    assert logged(workspace)[1:] == [f"single sign-on suspended {MEMBER}"]
    assert not RefreshToken.objects.filter(user=person.actor.user)

    person.sign_in()
    assert person.reach() == EVERYWHERE


def test_confirming_keeps_people_in_and_costs_the_gateway_nothing(person, later, workspace):
    def queries():
        person.reach()
        with CaptureQueriesContext(connection) as made:
            person.gateway.for_token(person.run_token)
            person.laptop.check_in()
        return len(made)

    workspace.refresh_from_db()
    revision, strict = workspace.revision, queries()
    later(hours=23)
    later(hours=23)
    workspace.refresh_from_db()
    assert workspace.revision == revision
    person.api, person.run_token = Api(person.actor), launch(person.actor).token
    assert person.reach() == EVERYWHERE
    sign_in_allow_passwords("acme")
    assert queries() == strict == 2


def test_a_failing_provider_is_given_a_day(provider, person, later):
    for status, error in [(503, "invalid_grant"), (401, "invalid_client"), (429, ""), (200, "")]:

        def fail(reply, status=status, error=error):
            reply.clear()
            reply["error"] = error
            return status

        provider.alter[TOKEN] = fail
        later(hours=5, minutes=59)
        assert person.pages.get("tokens").status_code == 200
    later(minutes=4)
    assert "must sign in again" in text(person.pages.get("tokens"))
    provider.alter.clear()
    later(minutes=16)
    assert person.pages.get("tokens").status_code == 200


def test_with_no_refresh_token_a_sign_in_lasts_a_day(provider, person, later, settings):
    settings.OIDC_CONFIRMED_HOURS = 8
    provider.alter[TOKEN] = lambda reply: reply.update(refresh_token=None)
    person.sign_in()
    later(hours=7, minutes=58)
    assert person.reach() == EVERYWHERE
    later(minutes=3)
    assert person.reach() == set()
    assert not html(person.pages.get("tokens")).select("[name=link]")
    person.sign_in()
    assert person.reach() == EVERYWHERE


def test_a_machine_sees_a_renewal_that_raised_no_revision(person, time_machine):
    now = timezone.now().replace(minute=0) + timedelta(hours=1)
    time_machine.move_to(now)
    User.objects.update(confirmed_until=now + timedelta(minutes=1))
    person.laptop.check_in()
    person.sign_in()
    time_machine.move_to(now + timedelta(minutes=2))
    assert person.laptop.check_in()


def test_a_rotated_token_is_kept_even_if_the_next_request_fails(provider, person, later):
    provider.alter[TOKEN] = lambda reply: reply.update(refresh_token="the-next-one")
    provider.alter["/userinfo"] = lambda reply: 500
    later(minutes=16)
    stored = RefreshToken.objects.get(user=person.actor.user).ciphertext
    assert ("the-next-one" in stored, vault.decrypt(stored)) == (False, "the-next-one")


def test_racing_workers_use_each_token_once(transactional_db, provider, person):
    used = []
    provider.alter["/userinfo"] = used.append
    RefreshToken.objects.update(due_at=timezone.now())
    for _ in ("one sweep", "the next"):
        JOBS[JOBS.index(confirming.keep_confirming)]()
    assert (DBTaskResult.objects.filter(task_path__contains="confirm").count(), used) == (1, [])
    race(*[confirming.confirm_those_due.call] * 3)
    assert len(used) == 1


def test_a_refusal_of_an_old_token_does_not_undo_a_new_sign_in(person, later, monkeypatch):
    monkeypatch.setattr(oidc, "renew", lambda token: person.sign_in() and None)
    later(minutes=16)
    assert person.reach() == EVERYWHERE


def test_tokens_that_name_someone_else_confirm_nobody(provider, person, later):
    provider.alter["/userinfo"] = lambda reply: reply.update(sub="another")
    later(hours=25)
    assert person.pages.get("tokens").status_code == 403


def test_another_provider_never_sees_a_token(provider, person, later, settings):
    settings.OIDC_ISSUER = f"{provider.url}/another"
    provider.asked.clear()
    later(minutes=16)
    assert (provider.asked, person.reach()) == ({}, set())


def test_a_refusal_ends_nothing_where_nobody_requires_it(provider, pages, later):
    provider.sign_in(pages.client, "owner@example.com", link="")
    provider.disables("owner@example.com")
    later(minutes=16)
    assert (pages.get("tokens").status_code, RefreshToken.objects.count()) == (200, 0)


def test_the_token_of_someone_in_no_workspace_is_dropped(person, owner, later):
    member_remove(owner, person.actor.user.pk)
    later(hours=23)
    assert RefreshToken.objects.exists()
    later(hours=2)
    assert not RefreshToken.objects.exists()


def test_support_staff_are_confirmed_though_in_no_workspace(person, owner, later):
    staff_add(MEMBER)
    member_remove(owner, person.actor.user.pk)
    before = User.objects.get(email=MEMBER).confirmed_until
    later(minutes=16)
    assert User.objects.get(email=MEMBER).confirmed_until > before


def test_a_password_reset_is_no_way_in_until_the_operator_allows_it(person, workspace):
    client = person.pages.client
    form = client.get(reset_path_for(MEMBER), follow=True).request["PATH_INFO"]
    client.post(form, {"password1": PASSWORD, "password2": PASSWORD})
    assert "is not linked to single sign-on" in text(person.pages.get("tokens"))
    assert not RefreshToken.objects.filter(user=person.actor.user)

    sign_in_allow_passwords("acme")
    assert logged(workspace)[-1] == "server command changed the sign-in requirement of Acme"
    assert person.pages.get("tokens").status_code == 403
    add_factor(person.pages)
    assert person.pages.get("tokens").status_code == 200
    with pytest.raises(Conflict):
        sign_in_allow_passwords("acme")
    with pytest.raises(NotFound):
        sign_in_allow_passwords("nowhere")


def test_groups_follow_each_sign_in_and_confirmation(provider, person, later, settings):
    settings.OIDC_GROUPS_CLAIM = "roles"
    person.sign_in(claims={"roles": ["web", "data", 7], "groups": ["other"]})
    assert groups(person) == {"web", "data"}
    provider.knows(MEMBER, MEMBER, roles="ops")
    later(minutes=16)
    assert groups(person) == {"ops"}
    person.sign_in(claims={"_claim_names": {"roles": "src1"}})
    later(minutes=16)
    assert groups(person) == {"ops"}
    person.sign_in()
    assert groups(person) == set()


def test_groups_are_read_from_a_refreshed_id_token(provider, person, later, settings):
    def with_id_token(reply):
        claims = {"iss": provider.url, "aud": settings.OIDC_CLIENT_ID, "sub": MEMBER}
        claims |= {"exp": timezone.now() + timedelta(hours=1), "groups": ["web"]}
        reply["id_token"] = jwt.encode(claims, "made-up-key-" * 3)

    provider.alter[TOKEN] = with_id_token
    later(minutes=16)
    assert groups(person) == {"web"}


def test_only_scopes_that_the_provider_knows_are_asked_for(provider, db, client, settings):
    def asked():
        provider.authorize(client, {"sub": "new"})
        return set(provider.asked["/oauth2/authorize"]["scope"].split())

    assert asked() == {"openid", "profile", "email"}
    provider.alter[DISCOVERY] = lambda reply: reply["scopes_supported"].append("offline_access")
    assert asked() == {"openid", "profile", "email", "offline_access"}
    settings.OIDC_SCOPES = ["openid", "email"]
    assert asked() == {"openid", "email"}
