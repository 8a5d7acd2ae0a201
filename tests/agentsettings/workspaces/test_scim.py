from collections import Counter
from urllib.parse import quote

import pytest
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections
from django.test import Client
from scim2_client.engines.wsgi import WSGISCIMClient
from scim2_tester import Status, check_server

from agentsettings.common.errors import NotFound
from agentsettings.workspaces.above import Change
from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import AuditEvent, Role, ScimUser, User
from agentsettings.workspaces.scim import protocol
from agentsettings.workspaces.services.domains import offer_accept, offers_to
from agentsettings.workspaces.services.holdings import holdings
from agentsettings.workspaces.services.identities import Identity, identity_sign_in
from agentsettings.workspaces.services.invitations import invitation_create, open_invitations
from agentsettings.workspaces.services.members import member_add, member_remove, member_set_role
from agentsettings.workspaces.services.teams import team_create
from agentsettings.workspaces.services.workspaces import workspace_delete
from profiles.rules.services import rule_create
from tests.routes.table import Subjects
from tests.support.api import Api
from tests.support.cast import launch, make_user
from tests.support.machines import Simulated
from tests.support.pages import Pages, html, text
from tests.support.scim import CORE, Scim, id_in

ISSUER = "https://idp.example.com"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


@pytest.fixture
def scim(owner):
    return Scim(owner)


@pytest.fixture
def sign_in(settings):
    settings.OIDC_ISSUER = ISSUER
    return lambda email: identity_sign_in(Identity(ISSUER, email, email, "", None, ""))


def role_of(actor):
    found = find_actor(actor.user, actor.workspace.slug)
    return found and found.role


def people_in(workspace, name):
    return [person.email for person in workspace.teams.get(name=name).members.all()]


def found(scim, endpoint, wanted):
    reply = scim.get(f"/{endpoint}?filter={quote(wanted)}").json()
    return [f"/{endpoint}/{each['id']}" for each in reply["Resources"]]


def test_the_compliance_tool_finds_no_fault(scim):
    headers = {"Authorization": f"Bearer {scim.token}"}
    client = WSGISCIMClient(WSGIHandler(), "http://testserver/scim/v2", headers)
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)  # As Django's own test client does.
    try:
        results = check_server(client, seed=1)
    finally:
        for signal in (signals.request_started, signals.request_finished):
            signal.connect(close_old_connections)
    faults = [each for each in results if each.status not in (Status.SUCCESS, Status.SKIPPED)]
    assert [(each.title, each.reason) for each in faults] == []
    assert Counter(each.status for each in results)[Status.SUCCESS] > 60


def test_the_requests_that_okta_sends(scim, member, workspace):
    assert found(scim, "Users", 'userName eq "member@example.com"') == []
    profile = {
        "name": {"givenName": "A", "familyName": "Member"},
        "emails": [{"primary": True, "value": "member@example.com", "type": "work"}],
        "locale": "en-US",
        "externalId": "00u1",
        "groups": [],
        "password": "never-" + "stored",
        "active": True,
    }
    user = scim.user("member@example.com", **profile)
    assert "never-" not in str(ScimUser.objects.values().get())
    assert found(scim, "Users", 'userName eq "Member@Example.com"') == [user]

    group = scim.group("Platform")
    listed = [{"value": id_in(user), "display": "member@example.com"}]
    scim.patch(group, {"op": "add", "path": "members", "value": listed})
    scim.patch(group, {"op": "replace", "value": {"id": id_in(group), "displayName": "Infra"}})
    assert people_in(workspace, "Infra") == ["member@example.com"]
    scim.patch(group, {"op": "remove", "path": f'members[value eq "{id_in(user)}"]'})
    assert people_in(workspace, "Infra") == []
    scim.put(group, scim.get(group).json() | {"members": listed})
    assert people_in(workspace, "Infra") == ["member@example.com"]

    assert scim.put(user, scim.get(user).json() | {"active": False}).json()["active"] is False
    assert (role_of(member), people_in(workspace, "Infra")) == (None, [])


def test_the_requests_that_entra_sends(scim, member, workspace):
    user = scim.user(
        "m123@tenant.example.com",
        schemas=[f"{CORE}:User", ENTERPRISE],
        externalId="Ext-1",
        emails=[{"primary": True, "type": "work", "value": "Member@example.com"}],
        meta={"resourceType": "User"},
        roles=[{"value": "owner", "primary": "True"}],
        **{ENTERPRISE: {"department": "Platform"}},
    )
    assert role_of(member) is Role.MEMBER
    assert found(scim, "Users", 'externalId eq "Ext-1"') == [user]
    assert found(scim, "Users", 'externalId eq "ext-1"') == []
    changed = scim.patch(
        user,
        {"op": "Replace", "path": 'emails[type eq "work"].value', "value": "new@example.com"},
        {"op": "Add", "path": 'emails[type eq "other"].value', "value": "other@example.com"},
        {"op": "Add", "path": 'phoneNumbers[type eq "mobile"].value', "value": "555"},
        {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": "someone"},
        {"op": "replace", "value": {"name.givenName": "Given", f"{ENTERPRISE}:division": "R"}},
    ).json()
    assert (changed["name"], len(changed["emails"])) == ({"givenName": "Given"}, 2)
    assert found(scim, "Users", 'emails[type eq "work"].value eq "new@example.com"') == [user]

    scim.patch(user, {"op": "replace", "value": {'emails[type eq "home"].value': "h@example.com"}})
    assert found(scim, "Users", 'emails.value eq "h@example.com"') == [user]
    assert found(scim, "Users", f'id eq "{id_in(user)}" and manager eq "someone"') == []

    own_schema = "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"
    group = scim.group("Platform", schemas=[f"{CORE}:Group", own_schema], externalId="g1")
    listed = [{"$ref": None, "value": id_in(user)}]
    scim.patch(group, {"op": "Add", "path": "members", "value": listed})
    assert people_in(workspace, "Platform") == ["member@example.com"]
    is_in = f'id eq "{id_in(group)}" and members[value eq "{id_in(user)}"]'
    assert found(scim, "Groups", is_in) == found(scim, "Groups", 'displayName eq "platform"')
    assert "members" not in scim.get(f"{group}?excludedAttributes=members").json()
    assert found(scim, "Groups", f'members eq "{id_in(user)}"') == [group]
    add = {"op": "Add", "path": "members", "value": listed}
    for value in (listed, listed[0]):
        scim.patch(group, add, {"op": "Remove", "path": "members", "value": value})
        assert people_in(workspace, "Platform") == found(scim, "Groups", is_in) == []

    off = scim.patch(user, {"op": "Replace", "path": "active", "value": "False"})
    assert (off.json()["active"], role_of(member)) == (False, None)


@pytest.mark.parametrize("how", ["deactivated", "deleted"])
def test_a_leaver_loses_everything_at_once(how, scim, owner, admin, workspace):
    things = Subjects(admin, admin)
    held = [things.schedule, things.automation, Simulated(admin)]
    assert len(holdings(Change(owner, admin.user))) >= len(held)
    api, pages, run = Api(admin), Pages(admin), launch(admin).run
    invitation_create(admin, role=Role.MEMBER)
    invitation_create(owner, role=Role.ADMIN, email=admin.user.email)
    team_create(owner, name="By hand", members=[admin.user.email])
    user = scim.user(admin.user.email)

    reply = scim.delete(user) if how == "deleted" else scim.set_active(user, False)
    assert reply.status_code in (200, 204)
    assert (api.get("/workspace").status_code, pages.get("members").status_code) == (401, 404)
    run.refresh_from_db()
    assert run.status == "cancelled"
    assert all(each.fate.endswith("is paused.") for each in holdings(Change(owner, admin.user)))
    assert {each.paused for each in workspace.schedules.all()} == {True}
    assert people_in(workspace, "By hand") == open_invitations(workspace) == []
    assert AuditEvent.objects.get(action="member.removed").actor == "identity provider"


def test_a_provisioned_person_signs_in_and_joins_with_their_teams(scim, workspace, sign_in, pages):
    user = scim.user("new@elsewhere.example")
    scim.group("Platform", user)
    assert not User.objects.filter(email="new@elsewhere.example").exists()
    assert "1 yet to join" in text(pages.get("members"))

    person = sign_in("new@elsewhere.example")
    assert offer_accept(person, workspace.slug).role is Role.MEMBER
    assert people_in(workspace, "Platform") == [person.email]

    scim.set_active(user, False)
    scim.put(user, {"schemas": [f"{CORE}:User"], "userName": person.email})
    assert offers_to(person) == []
    scim.set_active(user, True)
    offer_accept(person, workspace.slug)
    assert people_in(workspace, "Platform") == [person.email]


def test_a_leaver_cannot_walk_in_by_an_open_domain(scim, workspace, sign_in):
    workspace.open_domains.create(name="example.com")
    left, absent = sign_in("left@example.com"), sign_in("absent@example.com")
    offer_accept(left, workspace.slug)
    for person in (left, absent):
        scim.delete(scim.user(person.email))
    scim.user("stranger@example.com", active=False)
    stranger = make_user("stranger")
    stranger.sso_issuer = ISSUER
    for person in (left, absent, stranger):
        with pytest.raises(NotFound):
            offer_accept(person, workspace.slug)


def test_someone_removed_by_hand_stays_out_though_the_provider_lists_them(scim, owner, sign_in):
    user = scim.user("new@example.com")
    person = offer_accept(sign_in("new@example.com"), owner.workspace.slug).user
    member_remove(owner, person.pk)
    scim.set_active(user, True)
    assert offers_to(person) == []


def test_deleting_an_old_entry_spares_whoever_has_its_address_now(scim, member):
    old = scim.user("old", emails=[{"value": member.user.email}])
    new = scim.user(member.user.email)
    scim.delete(old)
    assert role_of(member)
    scim.delete(new)
    assert not role_of(member)


def test_a_leaver_whose_account_was_deactivated_does_not_return_with_it(scim, member):
    user = scim.user(member.user.email)
    User.objects.filter(pk=member.user.pk).update(is_active=False)
    scim.delete(user)
    User.objects.filter(pk=member.user.pk).update(is_active=True)
    assert role_of(member) is None


def test_the_last_owner_is_protected(scim, owner):
    user = scim.user(owner.user.email)
    for reply in (scim.set_active(user, False), scim.delete(user)):
        assert reply.status_code == 409
        assert "is the last owner of Acme" in reply.json()["detail"]
    assert (role_of(owner), scim.get(user).json()["active"]) == (Role.OWNER, True)


def test_a_token_reaches_no_account_and_no_other_workspace(scim, outsider, member, workspace):
    member_add(member.user, outsider.workspace, Role.ADMIN)
    accounts = list(User.objects.values())
    theirs = Scim(outsider).user("someone@example.com")
    assert [scim.get(theirs).status_code, scim.delete(theirs).status_code] == [404, 404]
    for person in (outsider.user, member.user):
        user = scim.user(person.email, displayName="Renamed")
        assert find_actor(outsider.user, workspace.slug) is None
        scim.patch(user, {"op": "replace", "path": "userName", "value": f"x{person.email}"})
        assert scim.delete(user).status_code == 204
    assert list(User.objects.values()) == accounts
    assert role_of(member) is None
    assert find_actor(member.user, outsider.workspace.slug).role is Role.ADMIN


def test_an_unverified_address_gets_no_team(scim, member, workspace):
    User.objects.filter(pk=member.user.pk).update(email_verified=False)
    scim.group("Platform", scim.user(member.user.email))
    assert people_in(workspace, "Platform") == []


def test_the_provider_never_removes_what_an_admin_added(scim, owner, admin, member, workspace):
    team_create(owner, name="Platform", members=[admin.user.email])
    users = [scim.user(each.user.email) for each in (admin, member)]
    groups = [scim.group(name, *users) for name in ("platform", "Approvers", "Unused")]
    rule_create(owner, {"name": "r", "effect": "ask", "tools": "*", "approver": "team:Approvers"})
    assert len(people_in(workspace, "platform")) == 2
    for group in groups:
        assert [scim.delete(group).status_code, scim.get(group).status_code] == [204, 404]
    left = {team.name: (team.source, people_in(workspace, team)) for team in workspace.teams.all()}
    assert left == {"platform": ("manual", [admin.user.email]), "Approvers": ("manual", [])}


def test_an_owner_issues_replaces_and_turns_off_the_token(pages, member, workspace):
    def status(token):
        headers = {"Authorization": f"Bearer {token}"}
        return Client().get("/scim/v2/Users", headers=headers).status_code

    first, second = (html(pages.post("scim_token_new")).select("pre")[1].text for _ in range(2))
    assert [status(each) for each in (first, second, Api(member).token)] == [401, 200, 401]
    scim = Scim(find_actor(User.objects.get(email="owner@example.com"), workspace.slug))
    scim.group("Platform", scim.user(member.user.email))
    pages.post("scim_turn_off")
    assert status(scim.token) == 401
    assert workspace.teams.get().source == "manual"
    assert workspace.teams.get().places.get().by_hand


def test_the_token_ends_with_its_owners_role_and_with_the_workspace(scim, owner, admin):
    scim.user("someone@example.com")
    member_set_role(owner, admin.user.pk, Role.OWNER)
    heir = find_actor(admin.user, admin.workspace.slug)
    member_set_role(heir, owner.user.pk, Role.ADMIN)
    assert scim.get("/Users").status_code == 401
    assert "leavers are not being removed" in text(Pages(heir).get("members"))
    scim = Scim(heir)
    workspace_delete(heir, confirmation=heir.workspace.slug)
    assert scim.get("/Users").status_code == 401


def test_lists_are_paged_and_only_indexed_filters_read_a_large_directory(scim, monkeypatch):
    emails = [[{"type": "work", "value": f"{number}@Mail.example"}] for number in range(3)]
    users = [scim.user(f"{number}@example.com", emails=emails[number]) for number in range(3)]
    page = scim.get("//Users/?startIndex=2&count=1").json()
    assert (page["totalResults"], page["Resources"][0]["id"]) == (3, id_in(users[1]))
    assert found(scim, "Users", 'userName sw "0" or userName sw "2"') == users[::2]
    monkeypatch.setattr(protocol, "MOST_SCANNED", 2)
    assert found(scim, "Users", 'userName eq "1@example.com" and active eq true') == [users[1]]
    assert found(scim, "Users", 'emails[type eq "work"].value eq "1@mail.example"') == [users[1]]
    assert scim.get("/Users?filter=active%20pr").json()["scimType"] == "tooMany"


def test_bad_requests_get_a_scim_error_and_change_nothing(scim):
    user, group = scim.user("a@example.com"), scim.group("Platform")
    schemas, before = {"schemas": [f"{CORE}:User"]}, scim.get(user).json()
    replies = {
        409: [
            scim.post("/Users", schemas | {"userName": "A@example.com"}),
            scim.post("/Groups", {"schemas": [f"{CORE}:Group"], "displayName": "PLATFORM"}),
        ],
        400: [
            *(scim.post("/Users", body) for body in (b"{", b"[]", b"\xff", schemas)),
            *(scim.put(user, schemas | {"userName": name}) for name in ("", "x" * 300, "\0", 7)),
            scim.put(user, schemas | {"userName": "a", "externalId": "x" * 300}),
            scim.patch(user, {"op": "replace", "path": "active", "value": "perhaps"}),
            scim.patch(user, {"op": "remove", "path": "userName"}),
            scim.patch(user, {"op": "move"}),
            scim.patch(group, {"op": "replace", "path": "displayName", "value": " "}),
            scim.patch(group, {"op": "replace", "path": "externalId", "value": "x" * 300}),
            scim.get("/Users?filter=userName"),
            scim.get("/Users?filter=" + quote('userName eq "\\u0000"')),
            scim.get("/Users?filter=" + quote("not (" * 150 + "active pr" + ")" * 150)),
            scim.get("/Users?count=many"),
        ],
        404: [scim.get("/Users/7"), scim.get("/Bulk")],
        405: [scim.delete("/Users"), scim.post(user, {})],
        413: [scim.get("/Users?filter=" + "x" * 2000), scim.patch(user, *[{}] * 2000)],
    }
    for status, refused in replies.items():
        assert [each.json().get("status") for each in refused] == [str(status)] * len(refused)
    assert scim.get(user).json() == before
