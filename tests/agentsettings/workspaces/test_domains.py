import pytest
from django.contrib.auth import get_user
from django.urls import reverse

from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import Role, User
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.members import member_remove
from tests.support.pages import Pages, text

NEW = "new@example.com"


@pytest.fixture
def domain(provider, pages, workspace):
    provider.sign_in(pages.client, "owner@example.com", link="")
    pages.post("domain_open")
    return workspace.open_domains.get()


def join(client):
    client.post(reverse("workspace_join"), {"workspace": "acme"})
    return find_actor(get_user(client), "acme")


def test_a_colleague_joins_as_a_member(provider, domain, workspace, client):
    offer = text(provider.sign_in(client, NEW), ".offer")
    assert offer == "Acme acme Open to example.com. Owned by owner@example.com. Join"
    assert join(client).role is Role.MEMBER
    events = workspace.audit_events.order_by("-id").values_list("action", "actor", "detail")
    assert list(events[:2]) == [
        ("member.joined", NEW, {"domain": "example.com"}),
        ("domain.opened", "owner@example.com", {}),
    ]


@pytest.mark.parametrize("email", ["a@sub.example.com", "a@notexample.com", "a@example.com.test"])
def test_only_the_very_domain_is_admitted(provider, domain, client, email):
    assert provider.sign_in(client, email).status_code == 403


def test_an_address_that_was_only_typed_proves_nothing(domain, outsider):
    pages = Pages(outsider)
    assert not join(pages.client)
    assert "Link your account" in text(pages.post("domain_open"))


def test_a_public_mail_domain_cannot_be_opened(provider, pages, workspace):
    User.objects.update(email="owner@gmail.com")
    provider.sign_in(pages.client, "owner@gmail.com", link="")
    assert "Anyone can get an address at gmail.com" in text(pages.post("domain_open"))
    assert not workspace.open_domains.exists()


def test_a_removed_member_needs_a_new_invitation(provider, domain, owner, client):
    provider.sign_in(client, NEW)
    member = join(client)
    invitation_create(owner, role=Role.MEMBER, email=NEW)
    member_remove(owner, member.user.pk)
    assert "You are in no workspace" in text(provider.sign_in(client, NEW))
    assert not join(client)
    invitation_create(owner, role=Role.MEMBER, email=NEW)
    assert join(client)


def test_someone_who_left_can_return_until_the_domain_is_closed(provider, domain, pages, client):
    provider.sign_in(client, NEW)
    member_remove(join(client), get_user(client).pk)
    member = join(client)
    pages.post("domain_close", domain.pk)
    assert pages.workspace.audit_events.filter(action="domain.closed", target="example.com")
    member_remove(member, member.user.pk)
    assert not join(client)
