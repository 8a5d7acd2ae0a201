import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile

from agentsettings.workspaces.access import revision_of, teams_of
from agentsettings.workspaces.models import AuditEvent, Role
from agentsettings.workspaces.services.accounts import password_reset
from agentsettings.workspaces.services.members import member_add, member_remove
from agentsettings.workspaces.services.teams import team_create, team_update, teams_follow_groups
from profiles.access.runnable import launchable_by
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.rules.services import rule_create
from profiles.services.editing import Attachments, profile_create, profile_duplicate
from tests.support.api import Api
from tests.support.cast import PASSWORD, make_user
from tests.support.configuration import changed_files
from tests.support.pages import text

FORM = "main form[method=post]"
ASKS = {"name": "deploys", "effect": "ask", "tools": ["native.shell"], "approver": "team:Platform"}


@pytest.fixture
def team(owner):
    return team_create(owner, name="Platform")


def names(actor):
    return [team.name for team in teams_of(actor.user, actor.workspace)]


def test_a_team_is_kept_by_api(api, member, outsider):
    made = api.post("/teams", {"name": "R&D / EU", "members": ["Member@example.com"]}).json()
    assert (made["source"], made["members"]) == ("manual", [member.user.email])
    assert api.get(f"/members/{member.user}").json()["teams"] == ["R&D / EU"]
    for wrong in (
        {"name": "r&d / eu"},
        {"name": " "},
        {"name": "x", "members": [str(outsider.user)]},
    ):
        assert api.post("/teams", wrong).status_code == 422
    assert api.patch("/teams/R&D / EU", {"name": "Lab"}).json() == made | {"name": "Lab"}
    assert api.patch("/teams/lab", {"members": []}).json()["members"] == []
    assert api.delete("/teams/Lab").status_code == 204
    assert api.get("/teams").json()["count"] == 0
    assert AuditEvent.objects.filter(action__startswith="team.").count() == 5


def test_members_are_changed_by_api_within_the_tokens_role(owner, admin, member):
    api = Api(admin)
    assert api.patch(f"/members/{member.user}", {"role": "owner"}).status_code == 403
    assert api.delete(f"/members/{owner.user}").status_code == 403
    assert api.delete(f"/members/{admin.user}").status_code == 409
    assert api.patch(f"/members/{member.user}", {"role": "admin"}).json()["role"] == "admin"
    assert api.delete(f"/members/{member.user}").status_code == 204
    assert [each["role"] for each in api.get("/members").json()["items"]] == ["admin", "owner"]


def test_a_team_follows_its_group_and_keeps_those_added_by_hand(api, owner, admin, member, pages):
    for actor in (admin, member):
        teams_follow_groups(actor.user, ["eng", "x" * 300, "\0"])
    team_create(owner, name="Platform", group="eng", members=[admin.user.email])
    assert names(admin) == names(member) == ["Platform"]
    assert "From the group eng admin@example.com (by hand), member@" in text(pages.get("teams"))

    revision = revision_of(owner.workspace.pk)
    teams_follow_groups(member.user, ["eng", "other"])
    assert revision_of(owner.workspace.pk) == revision

    api.patch("/teams/Platform", {"members": api.get("/teams/Platform").json()["members"]})
    for actor in (admin, member):
        teams_follow_groups(actor.user, [])
    assert (names(admin), names(member)) == (["Platform"], [])


def test_a_group_counts_from_joining_and_only_for_members(owner, workspace, member):
    team = team_create(owner, name="Platform", group="eng", members=[member.user.email])
    teams_follow_groups(newcomer := make_user("newcomer"), ["eng"])
    assert not team.members.contains(newcomer)
    assert names(member_add(newcomer, workspace, Role.MEMBER)) == ["Platform"]
    team_update(owner, team.pk, group="")
    member_remove(owner, member.user.pk)
    assert not team.members.exists()


def test_a_team_runs_the_profile_that_chooses_it(owner, member, team, workspace):
    chosen = Attachments(chosen_teams=[team.pk])
    profile = profile_create(owner, {"name": "Ops", "runnable_by": "chosen"}, attachments=chosen)
    copy, api = profile_duplicate(owner, profile), Api(member)
    launch = {"project": "default", "profile": "ops"}
    assert api.post("/runs", launch).status_code == 403
    team_update(owner, team.pk, members=[member.user.email])
    assert api.post("/runs", launch).status_code == 201
    assert {profile, copy} <= set(workspace.profiles.filter(launchable_by(member.user)))


def test_rules_follow_a_rename_unasked_and_stop_a_deletion(api, pages, owner, team):
    assert api.post("/rules", ASKS | {"approver": "team:Nobody"}).status_code == 422
    assert (
        api.post("/rules", ASKS | {"approver": "team:platform"}).json()["approver"]
        == "team:Platform"
    )
    assert pages.submit(pages.get("team_edit", team.pk), FORM, name="<Infra>").status_code == 302
    assert api.get("/rules/deploys").json()["approver"] == "team:<Infra>"
    assert "Ask the team <Infra> before a shell command" in text(pages.get("rules"))
    assert api.delete("/teams/<Infra>").json()["blockers"] == ["the rule deploys"]


def test_a_rule_for_a_team_is_replayed_and_imported_only_where_the_team_is(api, team, outsider):
    def imported(into):
        file = SimpleUploadedFile("team.rules.yaml", yaml.safe_dump([ASKS]).encode())
        return into.client.post("/api/v1/import", {"files": file}).content.decode()

    assert api.post("/rules/replay", ASKS).json()["matched"] == 0
    imported(api)
    assert api.get("/rules/deploys").json()["approver"] == "team:Platform"
    assert "There is no team" in imported(Api(outsider))
    assert not outsider.workspace.rules.filter(name="deploys").exists()


def test_a_profiles_teams_are_chosen_by_api(api, team, profile):
    path = f"/profiles/{profile.slug}/teams"
    assert api.patch(path, {"teams": ["platform"]}).json() == {"teams": ["Platform"]}
    for wrong in ("Nobody", "\0"):
        assert api.patch(path, {"teams": [wrong]}).status_code == 422
    assert api.get(path).json() == {"teams": ["Platform"]}


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_native_export_carries_the_teams_that_it_names(is_whole, owner, member, team, outsider):
    ops = team_create(owner, name="運用", group="ops", members=[member.user.email])
    chosen = Attachments(chosen_teams=[ops.pk])
    profile = profile_create(owner, {"name": "Ops", "runnable_by": "chosen"}, attachments=chosen)
    rule_create(owner, ASKS | {"profile": "ops"})
    rule_create(owner, ASKS | {"name": "everywhere"})
    exported = changed_files(owner) if is_whole else export(owner, "native", profile).files
    files = [SourceFile(path, content) for path, content in exported.items()]
    assert member.user.email not in str(exported)

    for dry_run, status in ((True, "created"), (False, "created"), (False, "unchanged")):
        assert {item.status for item in import_files(outsider, files, dry_run=dry_run)} == {status}
    copy = None if is_whole else outsider.workspace.profiles.get(slug="ops")
    assert (export(outsider, "native", copy).files if copy else changed_files(outsider)) == exported


def test_a_password_reset_ends_what_the_providers_groups_gave(owner, member, team):
    team_update(owner, team.pk, group="eng")
    teams_follow_groups(member.user, ["eng"])
    assert names(member) == ["Platform"]
    password_reset(member.user, PASSWORD)
    assert names(member) == []


def test_adding_people_asks_if_the_team_can_do_anything(pages, owner, admin, member, team):
    def add(*actors):
        members = [each.user.email for each in actors]
        return pages.submit(pages.get("team_edit", team.pk), FORM, members=members)

    assert add(admin).status_code == 302
    rule_create(owner, ASKS)
    profile = profile_create(owner, {"name": "Ops", "runnable_by": "chosen"})
    asked = pages.submit(pages.get("profile_editor", profile.pk), teams=[team.pk])
    assert "runs by admin@example.com" in text(asked)
    assert pages.submit(asked, FORM).status_code == 302

    asked = add(admin, member)
    assert "approval by member@example.com" in text(asked)
    assert "runs by member@example.com" in text(asked)
    assert names(member) == []
    assert add().status_code == 302


def test_the_rules_form_offers_teams_and_asks_before_handing_over(pages, owner, team, workspace):
    rule_create(owner, ASKS | {"approver": "admin"})
    asked = pages.submit(pages.get("rule", "deploys"), "#rule-form", approver="team:Platform")
    assert "if the team Platform approves" in text(asked)
    pages.submit(asked, FORM)
    assert workspace.rules.get(name="deploys").approver == "team:Platform"
