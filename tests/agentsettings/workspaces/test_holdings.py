"""Access ends with the role, the token or the password that it came from."""

import pytest
from django.test import Client
from django.urls import reverse

from agentsettings.common import vault
from agentsettings.common.errors import Forbidden, NotFound
from agentsettings.workspaces.access import find_actor, set_role
from agentsettings.workspaces.models import ApiToken, Role, Scope, User
from agentsettings.workspaces.services.invitations import invitation_create, open_invitation
from agentsettings.workspaces.services.members import (
    holders,
    host_trust_set,
    member_add,
    member_remove,
    member_set_role,
)
from agentsettings.workspaces.services.tokens import (
    login_collect,
    login_confirm,
    login_start,
    token_authenticate,
    token_revoke,
)
from agentsettings.workspaces.services.workspaces import workspace_create
from governor.runs.models import Purpose, Run, Source
from governor.runs.runner_tokens import runner_token_issue
from governor.support.services import Intervention, revoke_api_tokens_of
from governor.triggers.automations import automation_create
from governor.triggers.models import Automation
from governor.triggers.schedules import evaluation_schedule_of, evaluation_schedule_set
from governor.triggers.services import trigger_update
from tests.support.api import Api
from tests.support.cast import PASSWORD, launch
from tests.support.pages import Pages, text
from tests.support.runners import Claimant


def status_of(claimant):
    return claimant.post("/claims", claimant.description).status_code


def statuses():
    return dict(Run.objects.values_list("pk", "status"))


def automate(actor):
    return automation_create(actor, name="triage", project="default", prompt="Triage it.")[1]


def present_secret():
    return vault.decrypt(Automation.objects.get().ciphertext)


@pytest.fixture(params=["removed", "demoted", "left"])
def depose(request, owner, admin, pages):
    """Ends the admin's role from the page, and returns what its dialog said."""
    by = Pages(admin) if request.param == "left" else pages
    route = "member_role" if request.param == "demoted" else "member_remove"

    def confirm():
        dialog = text(by.get(route, admin.user.pk))
        assert by.post(route, admin.user.pk, role="member").status_code == 302
        return dialog

    return confirm


def test_a_runner_token_ends_with_its_issuers_role(owner, admin, pages, depose):
    theirs, anothers = Claimant(admin), Claimant(owner)
    assert "Issued by admin@example.com" in text(pages.get("runners"))
    run = launch(owner, queue=True).run
    claim = theirs.claim()
    assert "The runner token “Build box” is revoked" in depose()
    assert (status_of(theirs), status_of(anothers) in {201, 204}) == (401, True)
    reader = Client(headers={"Authorization": f"Bearer {claim['claim_token']}"})
    assert reader.get(f"/api/v1/runs/{run.pk}").status_code == 401


def test_a_request_that_began_before_a_demotion_does_no_more_than_the_new_role(owner, admin):
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    with pytest.raises(Forbidden, match="Your role is member"):
        runner_token_issue(admin, name="Late", groups=[])
    with pytest.raises(Forbidden, match="Your role is member"):
        member_set_role(admin, admin.user.pk, Role.ADMIN)
    member_remove(owner, admin.user.pk)
    with pytest.raises(NotFound):
        launch(admin, queue=True)


def test_a_demotion_cancels_the_tasks_of_an_audit_too(owner, admin, profile):
    case = launch(
        admin, profile, queue=True, source=Source.EVALUATION, purpose=Purpose.EVALUATION
    ).run
    launch(admin, profile, parent=case, queue=True, source=Source.TOOL)
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    assert set(statuses().values()) == {"cancelled"}


def test_revoking_a_token_ends_the_scheduled_run_that_it_started_early(owner, api):
    api.post("/schedules", {"name": "n", "project": "default", "prompt": "Go", "cron": "0 3 * * *"})
    api.post("/schedules/n/run")
    token_revoke(owner, ApiToken.objects.get().pk)
    assert set(statuses().values()) == {"cancelled"}


def test_a_deactivated_accounts_runner_token_is_refused(admin):
    claimant = Claimant(admin)
    assert status_of(claimant) == 204
    User.objects.filter(pk=admin.user.pk).update(is_active=False)
    assert status_of(claimant) == 401


def test_invitations_stay_ended_when_their_sender_returns(owner, admin, pages, depose):
    secret = invitation_create(admin, role=Role.ADMIN, email="friend@example.com")
    assert "The invitation for friend@example.com is revoked." in depose()
    member_add(admin.user, owner.workspace, Role.ADMIN)
    assert "friend@example.com" not in text(pages.get("members"))
    with pytest.raises(NotFound):
        open_invitation(secret)


def test_an_owner_who_steps_down_keeps_what_an_admin_may_have(owner, admin):
    member_set_role(owner, admin.user.pk, Role.OWNER)
    for role in Role:
        invitation_create(owner, role=role)
    claimant = Claimant(owner)
    member_set_role(owner, owner.user.pk, Role.ADMIN)
    assert {each.role for each in owner.workspace.invitations.usable()} == {"admin", "member"}
    assert status_of(claimant) == 204


def test_a_demotion_ends_only_what_a_member_could_not_make(owner, admin, pages, profile):
    api, secret = Api(admin), automate(admin)
    work = launch(admin).run
    audit = launch(
        admin, profile, queue=True, source=Source.EVALUATION, purpose=Purpose.EVALUATION
    ).run
    dialog = text(pages.get("member_role", admin.user.pk), ".notice")
    assert "drops to run scope" in dialog
    assert "1 golden-set run is cancelled" in dialog
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    member_set_role(owner, admin.user.pk, Role.ADMIN)
    assert statuses() == {work.pk: "running", audit.pk: "cancelled"}
    assert present_secret() == secret
    assert api.get("/profiles").status_code == 200
    assert api.post("/profiles", {"name": "Back"}).status_code == 403


def test_a_login_confirmed_before_a_demotion_gets_no_admin_token(owner, admin):
    login, secret = login_start(machine="laptop", scope=Scope.ADMIN, address="192.0.2.1")
    login_confirm(admin, login)
    member_set_role(owner, admin.user.pk, Role.MEMBER)
    assert login_collect(secret).status == "denied"


def test_a_webhook_secret_ends_though_someone_else_is_now_the_author(owner, admin, depose):
    secret = automate(admin)
    trigger_update(owner, Automation, "triage", prompt="Triage it well.")
    assert "The secret of the automation “triage” stops working." in depose()
    assert present_secret() != secret


def test_an_automation_that_is_taken_over_loses_its_secret(owner, member, pages):
    secret = automate(member)
    pages.post("member_remove", member.user.pk, take_over="on")
    automation = Automation.objects.get()
    assert (automation.author, automation.paused) == (owner.user, False)
    assert present_secret() != secret


def test_an_audit_schedule_ends_with_its_authors_role(admin, profile, depose):
    evaluation_schedule_set(admin, profile, cron="0 3 * * *", timezone="UTC")
    assert "The audit schedule of “Helper” is deleted." in depose()
    assert evaluation_schedule_of(profile) is None


def test_an_audit_schedule_can_be_taken_over(owner, admin, profile, pages):
    evaluation_schedule_set(admin, profile, cron="0 3 * * *", timezone="UTC")
    pages.post("member_role", admin.user.pk, role="member", take_over="on")
    assert (evaluation_schedule_of(profile).author, evaluation_schedule_of(profile).cron) == (
        owner.user,
        "0 3 * * *",
    )


def test_a_member_can_leave_with_what_they_made_as_an_admin(admin, profile):
    evaluation_schedule_set(admin, profile, cron="0 3 * * *", timezone="UTC")
    invitation_create(admin, role=Role.MEMBER)
    set_role(admin.user, admin.workspace, Role.MEMBER)  # As an earlier release demoted people.
    member_remove(find_actor(admin.user, "acme"), admin.user.pk)
    assert evaluation_schedule_of(profile) is None


def test_host_trust_ends_with_the_role(owner, admin, depose):
    host_trust_set(owner, admin.user.pk, trusted=True)
    assert "host trust ends" in depose()
    assert list(holders()) == [owner.user]


def test_a_holder_takes_host_trust_from_someone_with_a_workspace_of_their_own(owner, admin):
    host_trust_set(owner, admin.user.pk, trusted=True)
    workspace_create(admin.user, name="Bolt-hole")
    member_remove(owner, admin.user.pk)
    assert list(holders()) == [owner.user]


def test_only_a_holder_can_leave_host_trust_in_place(owner, admin, member, pages):
    host_trust_set(owner, member.user.pk, trusted=True)
    Pages(admin).post("member_remove", member.user.pk, keep_trust="on")
    assert list(holders()) == [owner.user]
    host_trust_set(owner, admin.user.pk, trusted=True)
    pages.post("member_remove", admin.user.pk, keep_trust="on")
    assert list(holders()) == [admin.user, owner.user]


def test_a_strangers_workspace_cannot_strip_host_trust(owner, admin, outsider):
    host_trust_set(owner, admin.user.pk, trusted=True)
    member_add(admin.user, outsider.workspace, Role.MEMBER)
    theirs = Pages(outsider)
    assert "They keep host trust" in text(theirs.get("member_remove", admin.user.pk))
    theirs.post("member_remove", admin.user.pk)
    assert find_actor(admin.user, "elsewhere") is None
    assert list(holders()) == [admin.user, owner.user]


def test_the_last_holder_leaves_with_host_trust(owner, admin):
    member_set_role(owner, admin.user.pk, Role.OWNER)
    member_remove(owner, owner.user.pk)
    assert list(holders()) == [owner.user]


@pytest.mark.parametrize("by", ["its person", "an admin", "support"])
def test_revoking_a_token_ends_its_runs_and_their_children(owner, member, by):
    api = Api(member, Scope.RUN)
    going, done = (api.post("/runs", {"project": "default"}).json()["id"] for _ in range(2))
    child = launch(member, parent=Run.objects.get(pk=done), queue=True).run
    api.post(f"/runs/{done}/finish", {"status": "succeeded"})
    from_the_browser = launch(member).run
    if by == "support":
        revoke_api_tokens_of(Intervention(owner.user, "It leaked."), member.user)
    else:
        token_revoke(member if by == "its person" else owner, ApiToken.objects.get().pk)
    assert statuses() == {
        going: "cancelled",
        done: "succeeded",
        child.pk: "cancelled",
        from_the_browser.pk: "running",
    }
    assert Run.objects.get(pk=going).token_digest is None


def test_a_request_that_began_before_its_token_was_revoked_launches_nothing(owner, api):
    caller = token_authenticate(api.token)
    token_revoke(owner, caller.token_id)
    with pytest.raises(Forbidden, match="revoked"):
        launch(caller)


def change_password(pages, **ticked):
    new = "a much better secret"
    typed = {"oldpassword": PASSWORD, "password1": new, "password2": new, **ticked}
    assert pages.client.post(reverse("account_change_password"), typed).status_code == 302
    assert User.objects.get(pk=pages.client.session["_auth_user_id"]).check_password(new)


def test_a_password_change_ends_the_other_ways_in_and_says_so(owner, pages, api):
    elsewhere, claimant, secret = Pages(owner), Claimant(owner), automate(owner)
    invitation_create(owner, role=Role.OWNER)
    local = launch(owner).run
    assert "Your API tokens" in text(pages.client.get(reverse("account_change_password")))
    change_password(pages)
    assert api.get("/workspace").status_code == 401
    assert (pages.get("members").status_code, elsewhere.get("members").status_code) == (200, 302)
    assert statuses() == {local.pk: "cancelled"}
    assert not owner.workspace.invitations.usable().exists()
    assert "changed the password of" in text(pages.get("audit"))
    assert (status_of(claimant), present_secret()) == (204, secret)


def test_after_a_break_in_all_that_the_account_set_up_ends(owner, pages):
    claimant, secret = Claimant(owner), automate(owner)
    queued = launch(owner, queue=True).run
    offered = text(pages.client.get(reverse("account_change_password")), ".field li")
    assert "Acme: The runner token “Build box” is revoked" in offered
    change_password(pages, after_break_in="on")
    assert status_of(claimant) == 401
    assert statuses() == {queued.pk: "cancelled"}
    assert Automation.objects.get().paused
    assert present_secret() != secret
