"""An address that someone only typed gives them nothing."""

from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from agentsettings.common.errors import Conflict
from agentsettings.server.worker import batch_worker
from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.accounts import deployment_bootstrap, password_reset
from agentsettings.workspaces.services.domains import offers_to
from agentsettings.workspaces.services.invitations import invitation_create
from governor.support.staff import staff_add
from tests.support.cast import PASSWORD
from tests.support.pages import Pages, html, text

BOSS = "boss@example.com"


def is_verified():
    return User.objects.get(email=BOSS).email_verified


@pytest.fixture
def claimant(owner):
    """Signed in, after joining by an open link under an address of their choice."""
    client = Client()
    link = reverse("join", args=[invitation_create(owner, role=Role.MEMBER)])
    client.post(link, {"email": BOSS, "password": PASSWORD})
    return client


def test_an_addressed_invitation_is_for_that_address_alone(owner, outsider, client):
    link = reverse("join", args=[invitation_create(owner, role=Role.ADMIN, email=BOSS)])
    other = Pages(outsider).client
    assert text(other.get(link), "main button") == "Sign out"
    assert other.post(link).status_code == 403
    client.post(link, {"email": "other@example.com", "password": PASSWORD})
    assert [each.user.email for each in owner.workspace.memberships.order_by("pk")][1:] == [BOSS]


def test_a_link_that_its_sender_saw_proves_no_address(pages, client):
    link = html(pages.post("invitation_new", role="member", emails=BOSS)).pre.text
    client.post(link, {"password": PASSWORD})
    assert not is_verified()


def test_a_mailed_link_does(pages, mailbox, client):
    pages.post("invitation_new", role="member", emails=BOSS)
    client.post(mailbox.link(BOSS), {"password": PASSWORD})
    assert is_verified()


def test_admins_are_told_wherever_they_would_trust_the_address(claimant, pages):
    boss = User.objects.get(email=BOSS)
    assert text(pages.get("members"), ".badge").count("Unverified") == 1
    for route in ["member_role", "member_trust"]:
        assert f"{BOSS} (unverified)" in text(pages.get(route, boss.pk))
    again = pages.post("invitation_new", role="admin", emails=BOSS)
    assert "Already a member, unverified" in text(again)


def test_it_is_offered_no_invitation_and_no_domain(claimant, outsider):
    invitation_create(outsider, role=Role.ADMIN, email=BOSS)
    outsider.workspace.open_domains.create(name="example.com")
    assert offers_to(User.objects.get(email=BOSS)) == []
    assert claimant.post(reverse("workspace_join"), {"workspace": "elsewhere"}).status_code == 404


@pytest.mark.parametrize("password", ["", "what the operator chose"])
def test_commands_give_it_no_workspace_and_no_staff_status(claimant, password):
    with pytest.raises(Conflict, match="nothing proves"):
        deployment_bootstrap(email=BOSS, password=password, workspace_name="HQ", role=Role.OWNER)
    with pytest.raises(Conflict, match=r"already has an account|nothing proves"):
        staff_add(BOSS, password)
    boss = User.objects.get(email=BOSS)
    assert (boss.is_staff, find_actor(boss, "hq")) == (False, None)


def test_commands_go_ahead_with_its_password_or_after_a_reset(claimant):
    deployment_bootstrap(email=BOSS, password=PASSWORD, workspace_name="HQ", role=Role.OWNER)
    password_reset(User.objects.get(email=BOSS), "the real owner's choice")
    assert staff_add(BOSS).is_staff


def test_single_sign_on_verifies_it(provider, claimant):
    provider.sign_in(claimant, BOSS, link="")
    assert is_verified()


def test_mail_verifies_it_only_for_the_account_and_in_time(
    transactional_db, claimant, pages, mailbox
):
    claimant.post(reverse("verify_address"))
    batch_worker().run()
    link = mailbox.link(BOSS)
    assert Client().get(link).url.startswith(reverse("account_login"))
    assert pages.client.get(link).status_code == 403
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert claimant.get(link).status_code == 403
    assert not is_verified()
    assert "is verified" in text(claimant.get(link, follow=True))
    assert is_verified()
