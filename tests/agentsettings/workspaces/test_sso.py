import hashlib
from base64 import urlsafe_b64encode

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.urls import reverse

from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.invitations import invitation_create, open_invitation
from tests.support.cast import PASSWORD
from tests.support.pages import Pages, html, text

NEW = "new@example.com"


@pytest.fixture
def invitation(owner):
    return invitation_create(owner, role=Role.ADMIN, email=NEW)


def signed_in(client):
    return getattr(get_user(client), "email", None)


def test_the_sign_in_page_offers_a_provider_only_if_there_is_one(db, client, request):
    assert not html(client.get(reverse("account_login"))).select(f"[action='{reverse('sso')}']")
    request.getfixturevalue("provider")
    assert "Continue with Example ID" in text(client.get(reverse("account_login")))


def test_an_invitation_link_is_accepted_through_the_provider(provider, invitation, client):
    page = html(client.get(reverse("join", args=[invitation])))
    errand = {"invitation": page.select_one("[name=invitation]")["value"]}
    provider.sign_in(client, "New@Example.com", claims={"name": "New\nPerson"}, **errand)
    user = get_user(client)
    assert (user.email, user.name, find_actor(user, "acme").role) == (NEW, "New Person", Role.ADMIN)
    assert not any([user.has_usable_password(), user.is_staff, user.has_host_trust])
    assert client.get(reverse("join", args=[invitation])).status_code == 404


def test_the_code_is_bound_by_pkce_and_returns_to_the_public_url(
    provider, invitation, client, settings
):
    settings.PUBLIC_URL = "https://agents.example.com"
    provider.sign_in(client, NEW)
    asked, verifier = provider.asked["/oauth2/authorize"], provider.asked["/oauth2/token"]
    digest = hashlib.sha256(verifier["code_verifier"].encode()).digest()
    assert asked["code_challenge"] == urlsafe_b64encode(digest).decode().rstrip("=")
    assert asked["code_challenge_method"] == "S256"
    assert asked["redirect_uri"] == "https://agents.example.com/accounts/sso/callback/"


def test_an_invited_address_needs_no_link_but_chooses_to_join(provider, invitation, client):
    User.objects.update(email_verified=False)
    page = provider.sign_in(client, NEW)
    assert "owner@example.com (unverified) invited you as admin" in text(page, ".offer")
    assert not find_actor(get_user(client), "acme")
    client.post(reverse("workspace_join"), {"workspace": "acme"})
    assert find_actor(get_user(client), "acme").role is Role.ADMIN


def test_an_unverified_account_is_offered_nothing(provider, owner, outsider):
    invitation_create(owner, role=Role.MEMBER, email=outsider.user.email)
    client = Pages(outsider).client
    assert not text(client.get(reverse("workspace_join")), ".offer")
    assert client.post(reverse("workspace_join"), {"workspace": "acme"}).status_code == 404


def test_an_invitation_for_someone_else_makes_no_account(provider, invitation, client):
    page = provider.sign_in(client, "other@example.com", invitation=invitation)
    assert f"is for {NEW}, not other@example.com" in text(page)
    assert User.objects.count() == 1
    assert open_invitation(invitation)


def test_a_stranger_gets_no_account(provider, owner, client):
    assert "No workspace has invited new@example.com" in text(provider.sign_in(client, NEW))
    assert User.objects.count() == 1


@pytest.mark.parametrize(
    ("claims", "admitted"),
    [
        ({"email_verified": False}, False),
        ({"email_verified": "false"}, False),
        ({"email_verified": None}, False),
        ({"email_verified": "true"}, True),
        ({"email_verified": None, "xms_edov": True}, True),
        ({"email_verified": None, "xms_edov": "1"}, True),
        ({"email_verified": None, "xms_edov": "0"}, False),
        ({"email_verified": False, "xms_edov": "1"}, False),
    ],
)
def test_only_a_verified_address_counts(provider, invitation, client, claims, admitted):
    page = provider.sign_in(client, NEW, claims=claims)
    assert ("no verified email address" not in text(page)) is admitted
    assert bool(signed_in(client)) is admitted


def test_a_lookalike_address_is_not_lower_cased_into_another(provider, owner, client):
    invitation_create(owner, role=Role.MEMBER, email="kim@example.com")
    page = provider.sign_in(client, "\N{KELVIN SIGN}im@example.com", subject="lookalike")
    assert page.status_code == 403
    assert not signed_in(client)


def test_the_provider_does_not_open_an_account_that_has_a_password(provider, owner, client):
    assert owner.user.is_staff
    assert "already has an account with a password" in text(
        provider.sign_in(client, owner.user.email)
    )
    assert not signed_in(client)


def test_linking_ends_the_password_and_other_sessions(provider, owner, pages, client):
    elsewhere = Pages(owner).client
    assert "you sign in with Example ID" in text(
        provider.sign_in(pages.client, owner.user.email, link="")
    )
    assert signed_in(pages.client) == owner.user.email
    assert not signed_in(elsewhere)
    assert owner.workspace.audit_events.filter(action="account.sso_linked").count() == 1
    assert "have no password here" in text(pages.client.get(reverse("account_change_password")))

    client.post(reverse("account_login"), {"login": owner.user.email, "password": PASSWORD})
    assert not signed_in(client)
    provider.sign_in(client, owner.user.email)
    assert signed_in(client) == owner.user.email


def test_an_account_links_only_to_its_own_address(provider, pages):
    page = provider.sign_in(pages.client, NEW, link="")
    assert f"knows you as {NEW}, but this account is owner@" in text(page)
    assert not get_user(pages.client).uses_sso


def test_an_account_follows_its_subject_and_not_its_address(provider, invitation, client):
    provider.sign_in(client, NEW, subject="first", invitation=invitation)
    user = get_user(client)

    successor = Client()
    assert "belongs to another account" in text(provider.sign_in(successor, NEW, subject="second"))
    assert not signed_in(successor)
    assert provider.sign_in(Client(), "owner@example.com", subject="first").status_code == 409

    renamed = Client()
    provider.sign_in(renamed, "renamed@example.com", subject="first")
    assert (get_user(renamed), signed_in(renamed)) == (user, "renamed@example.com")


def test_a_new_provider_is_matched_by_verified_address_not_subject(provider, owner, client):
    User.objects.update(sso_issuer="https://former.example.com", sso_subject="1")
    assert provider.sign_in(client, NEW, subject="1").status_code == 403
    provider.sign_in(client, owner.user.email, subject="2")
    assert get_user(client) == owner.user


def test_a_deactivated_account_stays_out(provider, invitation, client):
    provider.sign_in(Client(), NEW)
    User.objects.filter(email=NEW).update(is_active=False)
    assert "deactivated" in text(provider.sign_in(client, NEW))
    assert "_auth_user_id" not in client.session


@pytest.mark.parametrize(
    ("asked", "reached"), [("/terminal?code=A", "/terminal?code=A"), ("//elsewhere.test/", "/")]
)
def test_signing_in_returns_only_to_our_own_pages(provider, invitation, client, asked, reached):
    provider.knows("new", NEW)
    assert client.get(provider.authorize(client, {"sub": "new"}, next=asked)).url == reached


def test_a_reply_works_once_and_only_in_the_browser_that_asked(provider, invitation, client):
    provider.knows("new", NEW)
    back = provider.authorize(client, {"sub": "new"})
    assert "began in another browser" in text(Client().get(back))
    assert [client.get(back).status_code for _ in range(2)] == [302, 400]


def test_a_provider_that_says_no_or_fails_is_explained(provider, db, client, settings, caplog):
    back = provider.authorize(client, {"sub": "new"})
    assert client.get(back.replace("code=", "error=access_denied&c=")).status_code == 403
    back = provider.authorize(client, {"sub": "new"})
    assert client.get(back.replace("code=", "code=wrong")).status_code == 502
    assert "invalid_grant" in caplog.text
    settings.OIDC_ISSUER = f"{provider.url}/no-such-realm"
    assert "provider failed" in text(client.post(reverse("sso")))
