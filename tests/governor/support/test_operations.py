import pytest

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import find_actor
from agentsettings.workspaces.models import ApiToken, AuditEvent, Role, User, Workspace
from agentsettings.workspaces.services.members import member_add, member_set_role
from governor.runs.models import Run, RunnerToken
from governor.support import services
from governor.support.admins.base import MOST_AT_ONCE
from governor.support.lists import admin_url
from governor.triggers.models import WorkflowRun
from profiles.models import Profile
from profiles.services.lifecycle import profile_promote
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, html, text
from tests.support.runners import Claimant
from tests.support.staff import REASON, Staff

OPERATIONS = [
    (Profile, "disable", "disabled profile helper"),
    (Run, "cancel", "cancelled run"),
    (WorkflowRun, "cancel", "cancelled workflow run"),
    (ApiToken, "revoke", "revoked the API token laptop"),
    (User, "revoke", "revoked the API token laptop"),
    (RunnerToken, "revoke", "revoked the runner token builders"),
    (Workspace, "transfer", "transferred ownership to member@example.com"),
]


def by_support():
    return AuditEvent.objects.filter(action__startswith="support.")


def roles(workspace):
    return {each.user.email.partition("@")[0]: each.role for each in workspace.memberships.all()}


@pytest.mark.parametrize(("model", "operation", "wording"), OPERATIONS)
def test_it_asks_why_and_tells_the_workspace(model, operation, wording, rows, staff, admin, member):
    row, choice = rows[model], {"new_owner": member.user.pk}
    offer = html(staff.open(row)).select_one(".object-tools a")["href"]
    assert "Reason" in text(staff.client.get(offer), "#confirm")
    for bad in ("", " \n", "\u200b", "x" * 501, "a\x00b"):
        assert staff.do(operation, row, reason=bad, **choice).status_code == 422, repr(bad)
    assert not AuditEvent.objects.filter(actor=staff.user.email).exists()

    reason = "<b>Leaked</b>,\r\nticket 41"
    assert staff.do(operation, row, reason=reason, **choice).status_code == 302
    log = text(Pages(admin).get("audit"))
    assert f"Support staff support@example.com {wording}" in log
    assert "Reason: <b>Leaked</b>, ticket 41" in log

    again = staff.do(operation, row, **choice)
    assert (again.status_code, by_support().count()) == (409, 1)
    assert text(again, "#confirm textarea") == REASON


def test_nothing_changes_if_the_reason_cannot_be_logged(staff, profile, monkeypatch):
    def fail(*args, **kwargs):
        raise Conflict("The log is full.")

    monkeypatch.setattr(services.Intervention, "record", fail)
    assert staff.do("disable", profile).status_code == 409
    assert Profile.objects.get(pk=profile.pk).enabled


def test_disabling_from_the_list_keeps_the_rules_of_the_pages(staff, owner, profile):
    default = profile_promote(owner, make_profile(owner, "Default"))
    built_in = Profile.objects.filter(built_in=True).first()
    chosen = {"action": "disable", "_selected_action": [profile.pk, default.pk, built_in.pk]}
    asked = staff.client.post(admin_url(Profile, "changelist"), chosen)
    assert Profile.objects.get(pk=profile.pk).enabled

    response = staff.client.post(asked.url, {"reason": REASON})
    assert text(response, ".messagelist") == "Disabled Helper in acme."
    assert "default cannot be disabled" in text(response, "#confirm")
    assert "is built in" in text(response, "#confirm")
    assert list(Profile.objects.filter(enabled=False)) == [profile]
    assert by_support().get().profile_id == profile.pk


def test_cancelling_ends_its_token_and_the_runs_it_started(staff, member, profile):
    parent, child, other = (launch(member, profile).run for _ in range(3))
    Run.objects.filter(pk=child.pk).update(parent=parent)
    staff.do("cancel", parent)
    assert set(Run.objects.filter(status="cancelled", token_digest=None)) == {parent, child}
    assert Run.objects.get(pk=other.pk).has_live_token
    assert not html(staff.open(parent)).select(".object-tools a")


def test_a_persons_tokens_are_revoked_in_every_workspace(staff, member, outsider, api):
    elsewhere = member_add(member.user, outsider.workspace, Role.MEMBER)
    theirs = [Api(member), Api(elsewhere)]
    staff.do("revoke", member.user)
    assert [each.get("/workspace").status_code for each in (*theirs, api)] == [401, 401, 200]
    assert {event.workspace for event in by_support()} == {member.workspace, outsider.workspace}


def test_a_revoked_runner_token_is_turned_away(staff, owner):
    runner = Claimant(owner)
    assert runner.claim() is None
    staff.do("revoke", RunnerToken.objects.get())
    assert runner.post("/claims", runner.description).status_code == 401


def test_a_transfer_leaves_one_owner_even_if_the_others_were_deactivated(
    staff, owner, admin, member, workspace
):
    member_set_role(owner, admin.user.pk, Role.OWNER)
    User.objects.filter(pk=admin.user.pk).update(is_active=False)
    staff.do("transfer", workspace, new_owner=member.user.pk)
    assert roles(workspace) == {"owner": "admin", "admin": "admin", "member": "owner"}
    assert by_support().get().detail["before"] == {"owners": [admin.user.email, owner.user.email]}


def test_only_an_active_member_who_is_not_staff_can_be_given_it(
    staff, admin, member, outsider, workspace
):
    Staff(admin.user)
    User.objects.filter(pk=member.user.pk).update(is_active=False)
    before = roles(workspace)
    for user in (staff.user, admin.user, member.user, outsider.user):
        response = staff.do("transfer", workspace, new_owner=user.pk)
        assert "Choose an active member who is not staff" in text(response, ".errornote")
        with pytest.raises(Conflict):
            services.transfer_ownership(services.Intervention(staff.user, REASON), workspace, user)
    assert roles(workspace) == before


def test_staff_cannot_transfer_a_workspace_where_they_can_invite(admin, member, workspace):
    response = Staff(admin.user).do("transfer", workspace, new_owner=member.user.pk)
    assert "a colleague must transfer it" in text(response, ".errornote")
    assert find_actor(member.user, workspace.slug).role is Role.MEMBER


@pytest.mark.parametrize(
    ("ids", "status"),
    [([], 404), (["x"], 404), ([10**30], 404), ([999_999], 404), (range(MOST_AT_ONCE + 1), 422)],
)
def test_a_bad_choice_of_rows_is_refused(ids, status, staff):
    assert staff.client.get(admin_url(Run, "cancel"), {"id": list(ids)}).status_code == status
