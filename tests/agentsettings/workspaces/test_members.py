from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from agentsettings.common.errors import Conflict, Forbidden
from agentsettings.workspaces.access import find_actor, memberships
from agentsettings.workspaces.models import ApiToken, Role, Scope
from agentsettings.workspaces.services.invitations import invitation_create
from agentsettings.workspaces.services.members import member_remove, member_set_role
from agentsettings.workspaces.services.tokens import login_start, token_revoke
from agentsettings.workspaces.services.workspaces import workspace_create
from tests.support.api import Api
from tests.support.cast import launch
from tests.support.pages import Pages, text
from tests.support.races import race


def test_only_owners_grant_or_remove_owner(owner, admin, member):
    for attempt in (
        lambda: member_set_role(admin, member.user.pk, Role.OWNER),
        lambda: member_set_role(admin, owner.user.pk, Role.MEMBER),
        lambda: member_remove(admin, owner.user.pk),
        lambda: invitation_create(admin, role=Role.OWNER),
    ):
        with pytest.raises(Forbidden, match="Only a workspace owner may"):
            attempt()


def test_the_last_owner_can_neither_leave_nor_step_down(owner):
    with pytest.raises(Conflict, match="needs an owner"):
        member_remove(owner, owner.user.pk)
    with pytest.raises(Conflict, match="needs an owner"):
        member_set_role(owner, owner.user.pk, Role.ADMIN)


def test_two_owners_leaving_at_once_keep_one(transactional_db, owner, admin):
    member_set_role(owner, admin.user.pk, Role.OWNER)
    owners = [owner, find_actor(admin.user, "acme")]
    race(*(lambda each=each: member_remove(each, each.user.pk) for each in owners))
    assert [membership.role for membership in memberships()] == [Role.OWNER]


def test_removal_ends_tokens_and_runs(owner, member):
    api, run = Api(member), launch(member).run
    member_remove(owner, member.user.pk)
    run.refresh_from_db()
    assert (api.get("/profiles").status_code, run.status) == (401, "cancelled")


def test_a_member_may_leave(member):
    assert Pages(member).post("member_remove", member.user.pk).url == "/"
    assert find_actor(member.user, "acme") is None


@pytest.mark.parametrize(
    ("scope", "statuses"),
    [(Scope.READ, [200, 403, 403]), (Scope.RUN, [200, 201, 403]), (Scope.ADMIN, [200, 201, 201])],
)
def test_a_token_does_what_its_scope_allows(owner, scope, statuses):
    api = Api(owner, scope)
    replies = [
        api.get("/profiles"),
        api.post("/runs", {"project": "default"}),
        api.post("/profiles", {"name": "Helper"}),
    ]
    assert [reply.status_code for reply in replies] == statuses


def test_a_token_never_exceeds_the_current_role(owner, admin):
    api = Api(admin)
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    assert api.post("/profiles", {"name": "Helper"}).status_code == 403


def test_a_token_expires_and_can_be_revoked(owner, api):
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        assert api.get("/profiles").status_code == 401
    token_revoke(owner, ApiToken.objects.get().pk)
    assert api.get("/profiles").status_code == 401


def test_a_token_is_shown_once_and_stored_hashed(pages):
    secret = text(pages.post("token_new", name="laptop", scope="run", days=7), "pre").split()[0]
    assert secret.startswith("as_api_")
    assert secret not in str(list(ApiToken.objects.values()))
    assert secret not in text(pages.get("tokens")) + text(pages.get("audit"))


def test_a_member_cannot_revoke_anothers_token(api, member):
    assert Pages(member).post("token_revoke", ApiToken.objects.get().pk).status_code == 404


def test_the_audit_log_says_who_changed_what(owner, member, pages):
    member_set_role(owner, member.user.pk, Role.ADMIN)
    log = pages.get("audit")
    assert "owner@example.com changed the role of member@example.com" in text(log)
    assert (text(log, "del"), text(log, "ins")) == ("member", "admin")


def test_only_an_owner_is_offered_the_owner_role(pages, admin, member):
    theirs = Pages(admin)
    for dialog in [("member_role", member.user.pk), ("invitation_new",)]:
        assert text(pages.get(*dialog), "option") == "Owner Admin Member"
        assert text(theirs.get(*dialog), "option") == "Admin Member"
        assert theirs.post(*dialog, role="owner").status_code == 403


def test_the_last_owner_is_not_offered_leaving_or_stepping_down(owner, admin, pages):
    assert text(pages.get("members"), "td button").count("Change role") == 1
    assert "Leave" not in text(pages.get("members"), "td button")
    member_set_role(owner, admin.user.pk, Role.OWNER)
    assert "Leave" in text(pages.get("members"), "td button")


def test_admin_scope_is_offered_only_where_the_role_allows_it(member):
    login, _ = login_start(machine="laptop", scope=Scope.ADMIN, address="192.0.2.1")
    client = Pages(member).client
    page = client.get("/terminal", {"code": login.code})
    assert text(page, "form button") == "Deny"
    assert "without --scope admin" in text(page)
    workspace_create(member.user, name="Acme")
    assert text(client.get("/terminal", {"code": login.code}), "option") == "Acme (acme-2)"


def test_an_invitation_promises_a_member_no_role(owner, member):
    link = f"/join/{invitation_create(owner, role=Role.ADMIN)}"
    page = text(Pages(member).client.get(link))
    assert "You already belong to Acme, as member" in page
    assert "invited you as" not in page
