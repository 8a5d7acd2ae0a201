import io
import json
import shutil
import subprocess
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.apps import apps
from markdown_it import MarkdownIt

from agentsettings.cli import main
from agentsettings.workspaces.models import Scope
from agentsettings.workspaces.services.teams import team_create
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_update,
    workspace_create,
    workspace_update,
)
from capabilities.mcps.client import addresses
from capabilities.mcps.services import server_save
from capabilities.secrets.services import secret_put
from capabilities.skills.files import Upload, skill_files_replace
from capabilities.skills.services import skill_create, skill_update
from governor.configuration import applying, uploads
from governor.configuration.kinds import KINDS
from governor.configuration.stored.workspace import Projects
from governor.learning.rollouts.services import rollout_start
from governor.spend.caps.services import cap_create, cap_delete
from profiles.rules.services import rule_create, rule_delete
from profiles.services.editing import profile_update
from profiles.services.library import model_add
from tests.support.api import Api, ServiceApi
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile, make_user
from tests.support.configuration import add_one_of_everything, make_ready

HELPER, SETTINGS = "profiles/helper", "workspaces/settings"
DENY = {"name": "no-search", "effect": "deny", "tools": ["memory.search"]}
HUB = {"name": "hub", "config": {"url": "https://hub.example/mcp"}}


class Checkout:
    """A folder, and the commands as they are run on it."""

    def __init__(self, root, url, token):
        self.root, self.url, self.token = root, url, token

    def run(self, *arguments):
        environment = {"AGENTSETTINGS_URL": self.url, "AGENTSETTINGS_TOKEN": self.token}
        arguments = list(map(str, arguments))
        return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)

    def export(self):
        assert self.run("export", "--out", self.root).exit_code == 0

    def plan(self, *flags):
        return self._report("plan", flags)

    def apply(self, *flags):
        return self._report("apply", flags)

    def document(self, folder):
        return self.root / folder / f"{folder.partition('s/')[0]}.agentsettings.json"

    def put(self, folder, settings=None, **values):
        path = self.document(folder)
        document = json.loads(path.read_text()) if path.exists() else {"format_version": 1}
        if settings:
            values["settings"] = document.get("settings", {}) | settings
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document | values))

    def remove(self, folder):
        shutil.rmtree(self.root / folder)

    def _report(self, command, flags):
        result = self.run(command, self.root, "--json", *flags)
        assert result.stdout, result.output
        report = json.loads(result.stdout)
        assert result.exit_code == (report["status"] == "refused")
        return report


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name that was looked up. Nothing asks the real DNS."""
    asked = []

    def resolve(host):
        asked.append(host)
        return ["10.0.0.1" if host.startswith("inside") else "93.184.216.34"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return asked


@pytest.fixture
def helper(owner):
    return make_profile(
        owner, "Helper", instructions="Be brief.\nBe kind.", capability_allowlist=["memory.*"]
    )


@pytest.fixture
def files(server, owner, helper, tmp_path):
    checkout = Checkout(tmp_path / "config", server, ServiceApi(owner).token)
    checkout.export()
    return checkout


def everything():
    """Every row, apart from when a token was last used."""
    models = (m for m in apps.get_models() if not m.__name__.endswith("Token"))
    return {model: list(model._base_manager.order_by("pk").values()) for model in models}


def done(report):
    return [f"{each['action']} {each['kind']} {each['name']}" for each in report["changes"]]


def said(remarks):
    return {each["path"]: each["message"] for each in remarks}


def gains(report):
    return {who: each["gains"] for each in report["widens"] for who in each["who"]}


def test_a_plan_shows_and_replays_and_leaves_no_trace(files, owner, member, helper, lookups):
    log_calls(launch(member, helper).run, "memory.search", 3)
    secret_put(owner, "KEY", "sesame")
    (files.root / HELPER / "instructions.md").write_text("Be brief.\nBe exact.")
    files.put("rules/no-search", **DENY)
    leaky = {"url": "https://${{ secrets.KEY }}.example/mcp"}
    files.put("mcps/hub", **server_file(config=leaky))
    files.token = Api(owner, Scope.READ).token
    before = everything()

    shown = files.run("plan", files.root)

    assert shown.exit_code == 0
    assert "~ update profile helper\n    | instructions:\n    |   Be brief.\n" in shown.output
    assert "    -   Be kind.\n    +   Be exact.\n" in shown.output
    assert "no-search: now deny, matching 3 of 3 calls (1 person; 3 went ahead)" in shown.output
    assert "Widens access:\n  * mcp hub:\n    * runs may reach it\n" in shown.output
    assert shown.output.endswith("2 to create, 1 to update. Applying it needs --allow-widening.\n")
    assert (everything(), lookups) == (before, [])
    assert "admin scope" in files.run("apply", files.root).output
    files.token = Api(member).token
    refused = files.run("plan", files.root)
    assert (refused.exit_code, refused.stdout) == (1, "")


def server_file(**values):
    labels = {"label": "Hub", "description": "", "group": "custom", "beside_agent": False}
    return HUB | labels | {"enabled": True, "tools": {}} | values


def test_apply_records_the_commit_and_a_second_changes_nothing(files, workspace, helper):
    def git(*arguments):
        who = ["-c", "user.name=ci", "-c", "user.email=ci@example.com"]
        return subprocess.check_output(["git", *who, *arguments], cwd=files.root, text=True)

    files.put(HELPER, {"description": "  Helps.  "})  # Stored without the spaces.
    git("init", "-q"), git("add", "."), git("commit", "-qm", "Describe")
    commit = git("rev-parse", "HEAD").strip()
    (files.root / HELPER / "instructions.md").write_text("Be exact.")

    assert done(files.apply()) == ["update profile helper"]

    event = workspace.audit_events.first()
    assert (event.action, event.detail["commit"]) == ("workspace.applied", f"{commit}-dirty")
    assert helper.versions.get(number=2).note == f"Applied from commit {commit}-dirty"
    before = everything()
    assert files.apply("--prune")["status"] == "unchanged"
    assert everything() == before


def test_one_failure_applies_nothing_and_every_failure_is_named(files):
    files.put(HELPER, {"description": "Fine."})
    needy = {"url": "https://hub.example/mcp", "headers": {"X-Key": "${{ secrets.HUB_KEY }}"}}
    files.put("mcps/hub", **server_file(config=needy))
    files.put("rules/no-search", **DENY, project="nowhere")
    before = everything()

    for report in (files.plan(), files.apply("--allow-widening", "--force")):
        assert report["status"] == "refused"
        secret, project = said(report["errors"]).values()
        assert "the secret HUB_KEY" in secret
        assert "no project “nowhere”" in project
    assert everything() == before


def test_every_kind_of_widening_is_marked_and_needs_the_flag(files, owner):
    team_create(owner, name="Leads", group="leads")
    project_create(owner, name="web")
    cap_create(owner, scope="workspace", name=None, monthly_usd=Decimal(100))
    cap_create(owner, scope="project", name="web", monthly_usd=Decimal(5))
    rule_create(owner, DENY)
    rule_create(owner, {"name": "asks", "effect": "ask", "tools": ["*"], "approver": "team:Leads"})
    server_save(owner, **HUB, enabled=True)
    make_profile(owner, "Few", runnable_by="chosen")
    files.export()
    files.remove("rules/no-search"), files.remove("caps/project-web")
    files.put("rules/asks", approver="person")
    files.put("caps/workspace", monthly_usd=250)
    files.put("mcps/hub", config={"url": "https://other.example/mcp"})
    files.put("profiles/few", {"runnable_by": "everyone"})
    files.put("profiles/plain", {"name": "Plain", "slug": "plain"})
    wild = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "autonomous"}
    files.put("profiles/wild", {"name": "Wild", "slug": "wild", **wild})
    files.put("projects/web", trusted=True)
    files.put("schedules/nightly", name="nightly", prompt="Tidy.", cron="0 3 * * *")
    files.put(SETTINGS, audit_retention_days=30)
    before = everything()

    refused = files.apply("--prune", "--force")

    assert (refused["status"], everything()) == ("refused", before)
    found = gains(refused)
    assert {"no-search", "asks"} <= set(" ".join(found.pop("Runs in this workspace")).split())
    assert found.pop("the new profile wild")
    assert "runs by every member" in found.pop("Few")
    assert found.pop("Runs in the project web")
    assert found == {
        "cap project-web": ["spending with no cap, up from $5.00 a month"],
        "cap workspace": ["$250.00 a month, up from $100.00"],
        "mcp hub": ["another command, address or secret"],
        "project web": ["its checkout may supply overlays"],
        "schedule nightly": ["new runs that start with nobody there"],
        "workspace settings": ["audit events are deleted after 30 days"],
    }
    assert files.apply("--prune", "--allow-widening")["status"] == "applied"
    assert files.plan("--prune")["status"] == "unchanged"


def test_new_steps_for_a_schedule_widen_and_an_older_file_keeps_its_workflow(files, workspace):
    nightly = {"name": "nightly", "prompt": "Tidy up.", "cron": "0 3 * * *"}
    files.put("workflows/ship", name="ship", steps=[{"prompt": "Plan.", "profile": "Planner"}])
    files.put("schedules/nightly", **nightly, workflow="ship")
    assert files.apply("--allow-widening")["status"] == "applied"
    files.remove("schedules/nightly")
    files.put("schedules/nightly", **nightly)
    files.put("workflows/ship", steps=[{"prompt": "Code.", "profile": "coder"}])

    assert gains(files.plan()) == {
        "workflow ship": ["other steps for the schedule “nightly”, with nobody there"]
    }
    assert files.apply("--allow-widening")["status"] == "applied"
    assert workspace.schedules.get().workflow.steps.get().profile.slug == "coder"


def test_apply_asks_dns_and_a_private_address_needs_host_trust(files, workspace, lookups):
    files.put("mcps/hub", **server_file(config={"url": "https://inside.example/mcp"}))

    assert (files.apply()["status"], lookups) == ("refused", [])
    assert "host trust" in files.apply("--allow-widening")["errors"][0]["message"]
    assert lookups == ["inside.example"]


def test_what_was_changed_in_the_browser_is_kept_unless_forced(files, owner, helper):
    def conflicts(*flags):
        return said(files.apply("--allow-widening", *flags)["conflicts"])

    files.put(HELPER, {"description": "One"})
    assert conflicts() == {}
    files.put(HELPER, {"description": "Two"})
    assert conflicts() == {}
    profile_update(owner, helper, {"description": ""})  # Back to what was exported.
    assert conflicts() == {HELPER: "It was changed since it was last applied."}
    assert files.apply("--force")["status"] == "applied"
    assert owner.workspace.audit_events.first().detail["forced"] == [HELPER]

    rule_create(owner, DENY)
    assert list(said(files.apply()["notes"])) == ["rules/no-search"]
    assert list(conflicts("--prune")) == ["rules/no-search"]
    cap = cap_create(owner, scope="workspace", name=None, monthly_usd=Decimal(1))
    workspace_update(owner, autonomy_level="autonomous")
    files.export()
    rule_delete(owner, "no-search"), cap_delete(owner, cap.pk)
    assert list(conflicts()) == ["rules/no-search", "caps/workspace"]

    files.export()  # It drops the files of deleted things, and no others.
    assert not (files.root / "caps").exists()
    assert files.apply("--prune")["status"] == "unchanged"


def test_going_back_to_the_defaults_is_a_change_but_a_new_workspace_has_none(files, owner):
    workspace_update(owner, autonomy_level="autonomous")
    files.export()
    workspace_update(owner, autonomy_level="trusted")
    assert list(said(files.plan()["conflicts"])) == [SETTINGS]

    files.token = Api(workspace_create(make_user("other"), name="Other")).token
    report = files.apply("--allow-widening", "--prune")
    assert (report["errors"], report["conflicts"], report["status"]) == ([], [], "applied")


def test_what_cannot_be_read_is_never_pruned(files, owner, tmp_path):
    def refusal():
        result = files.run("apply", files.root, "--prune", "--force", "--allow-widening")
        assert (result.exit_code, everything()) == (1, before)
        return result.output

    before, document = everything(), files.document(HELPER)
    text = document.read_text()
    document.write_text(text[:-5])
    assert "profiles/helper/profile.agentsettings.json: " in refusal()
    document.unlink()
    document.with_suffix(".json.txt").write_text(text)
    assert "profiles/helper: It has files, but no profile.agentsettings.json" in refusal()
    document.symlink_to(document.with_suffix(".json.txt"))
    assert "is a link" in refusal()
    files.remove(HELPER), files.export()
    (root := files.root).joinpath("agentsettings.lock").write_text("<<<<<<< HEAD")
    assert "export again" in refusal()
    files.export()
    (tmp_path / "empty").mkdir()
    for files.root in (tmp_path / "empty", root / "profiles", root.parent):
        assert "the folder that export wrote" in refusal()
    files.root = tmp_path / "empty"
    files.run("export", "helper", "--out", files.root)
    assert "needs a whole export" in refusal()


def test_prune_spares_what_other_files_applied_and_what_files_still_name(files, owner, tmp_path):
    project_create(owner, name="web")
    cap_create(owner, scope="project", name="web", monthly_usd=Decimal(5))
    files.export(), files.apply()
    files.remove("projects/web")
    assert list(said(files.plan("--prune")["errors"])) == [
        "caps/project-web/cap.agentsettings.json"
    ]

    other = workspace_create(make_user("other"), name="Other")
    Checkout(tmp_path / "other", files.url, Api(other).token).export()
    files.root = tmp_path / "other"
    report = files.apply("--prune", "--allow-widening")
    assert (report["status"], len(report["conflicts"])) == ("refused", 3)


def test_prune_says_what_goes_too_and_peoples_things_need_force(files, owner):
    web = project_create(owner, name="web")
    web.backlog.create(title="Move to pnpm")
    files.export()
    files.put("projects/web", name="site"), files.remove(HELPER)

    report = files.apply("--prune", "--allow-widening")

    assert report["errors"] == []
    assert report["detail"] == "Nothing was changed. To go ahead, add --force."
    assert said(report["conflicts"]) == {"projects/web": "Deleted with it: 1 backlog item."}
    assert "1 profile version" in said(report["notes"])[HELPER]
    assert web.backlog.count() == 1
    assert files.apply("--prune", "--allow-widening", "--force")["status"] == "applied"


def test_prices_empty_teams_and_secrets_are_marked_as_widening(files, owner):
    secret_put(owner, "KEY", "sesame")
    team_create(owner, name="Temps", group="temps")
    make_profile(owner, "Few", runnable_by="chosen")
    for name in ("down", "up"):
        model_add(owner, agent="claude", model_id=name, input_price=5, output_price=5)
    files.export()
    for name, price in (("down", 0), ("up", 6)):
        [folder] = files.root.glob(f"models/*{name}*")
        files.put(f"models/{folder.name}", output_price=price)
    files.put("profiles/few", teams=["Temps"])
    config = HUB["config"] | {"headers": {"X-Key": "${{ secrets.KEY }}"}}
    files.put("mcps/hub", **server_file(config=config))

    report = files.plan()

    assert gains(report) == {
        "model claude/down": ["another price, at which caps may allow more"],
        "profile few": ["runs by the team Temps"],
        "mcp hub": ["runs may reach it", "it is given the secret KEY"],
    }
    assert "sesame" not in str(report)


def test_what_is_on_the_host_needs_borrowed_trust_only_if_it_changes(files, owner):
    add_one_of_everything(owner)
    files.export()
    files.put(HELPER, {"description": "Fine."})
    assert done(files.apply("--prune")) == ["update profile helper"]

    files.put("scripts/restart", body="#!/bin/sh\ntrue\n")
    files.put("mcps/hub", config={"command": "hub2"})
    refusals = said(files.apply("--allow-widening")["errors"]).values()
    assert ["issue a service token that borrows it" in each for each in refusals] == [True, True]

    files.token = ServiceApi(owner, name="trusted", host_trusted=True).token
    assert files.apply()["status"] == "refused"
    assert files.apply("--allow-widening")["status"] == "applied"


def test_a_new_profile_cannot_get_round_a_stricter_project(files, owner):
    project_create(owner, name="pay", autonomy_level="observe")
    files.export()
    files.put("profiles/plain", {"name": "Plain", "slug": "plain"})
    files.put("profiles/own", {"name": "Own", "slug": "own", "autonomy_level": "trusted"})

    [(who, found)] = gains(files.plan()).items()

    assert who == "the new profile own"
    assert all(gain.endswith(", in the project pay") for gain in found)


def test_export_needs_admin_scope(owner):
    assert Api(owner, Scope.RUN).get("/export").status_code == 403


def test_a_field_that_a_release_adds_makes_no_false_conflict(files, owner, monkeypatch):
    project_create(owner, name="web"), project_create(owner, name="api")
    with monkeypatch.context() as earlier:
        earlier.delitem(Projects.properties, "description")
        files.export()
    project_update(owner, "api", description="Set in the browser, after the upgrade.")
    files.put("projects/web", base_branch="next")

    assert list(said(files.plan()["conflicts"])) == ["projects/api"]


def test_a_project_keeps_a_profile_that_was_disabled_later(files, owner, helper):
    project_update(owner, "default", profile=helper)
    profile_update(owner, helper, {"enabled": False})
    files.export()
    files.token = Api(other := workspace_create(make_user("other"), name="Other")).token

    assert files.apply("--allow-widening")["errors"] == []
    assert other.workspace.projects.get().profile.slug == "helper"


def test_pruning_most_of_a_workspace_needs_force(files, owner):
    for number in range(11):
        project_create(owner, name=f"p{number}")
    files.export()
    for number in range(11):
        files.remove(f"projects/p{number}")

    assert said(files.apply("--prune")["conflicts"]) == {
        ".": "--prune would delete 11 of 14 things."
    }


def test_one_of_everything_is_applied_once_and_pruned_again(files, owner, tmp_path):
    add_one_of_everything(owner)
    files.export()
    make_ready(other := workspace_create(make_user("other"), name="Other"))
    blank = Checkout(tmp_path / "blank", files.url, Api(other).token)
    blank.export()
    files.token, before = blank.token, everything()

    planned = files.plan("--prune")

    assert (planned["errors"], planned["conflicts"], everything()) == ([], [], before)
    assert {change["kind"] for change in planned["changes"]} == {kind.name for kind in KINDS}
    assert files.apply("--prune", "--allow-widening")["changes"] == planned["changes"]
    before = everything()
    assert (files.apply("--prune")["status"], everything()) == ("unchanged", before)
    assert blank.apply("--prune", "--allow-widening", "--force")["errors"] == []
    assert blank.plan("--prune")["status"] == "unchanged"


def test_an_export_by_the_first_release_is_applied_but_prunes_nothing(files, owner):
    make_ready(owner)
    shutil.rmtree(files.root)
    with zipfile.ZipFile(Path(__file__).parents[2] / "profiles/formats/pinned/0.1.0.zip") as old:
        old.extractall(files.root)

    assert "needs a whole export" in said(files.plan("--prune")["errors"])["."]
    assert files.apply("--allow-widening", "--force")["errors"] == []
    assert files.apply()["status"] == "unchanged"


def test_two_applies_at_once_leave_no_mixture(files, owner, monkeypatch):
    def another_gets_in_first(*arguments):
        monkeypatch.undo()
        files.put(HELPER, {"description": "Theirs"})
        assert files.apply()["status"] == "applied"

    files.put("projects/web", name="web")
    monkeypatch.setattr(applying._Attempt, "_check", another_gets_in_first)

    assert "applied meanwhile" in files.run("apply", files.root).output


def test_files_saved_on_windows_change_nothing(files):
    for path in (each for each in files.root.rglob("*") if each.is_file()):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (files.root / HELPER / "Thumbs.db").write_bytes(b"\xff")

    assert files.plan("--prune")["status"] == "unchanged"


def test_users_text_stays_text(files):
    hostile = "```\n@everyone <img src=x> [a](http://a.example)\n::error::x\x1b[2J\u202e ##[group]"
    (files.root / HELPER / "instructions.md").write_text(hostile)
    files.put("rules/no-search", **DENY, project="`<b>@x</b>`")

    text = files.run("plan", files.root).output
    html = MarkdownIt().render(files.run("plan", files.root, "--markdown").output)

    assert "    +   ::error::x?[2J<U+202E> <U+0023>#[group]" in text
    assert [tag for tag in ("<img", "<a ", "<b>") if tag in html] == []
    assert "+   @everyone &lt;img src=x&gt;" in html


def test_a_long_change_gives_way_to_agents_at_work(files, owner, helper, monkeypatch):
    monkeypatch.setattr("governor.configuration.saving.LOCK_SECONDS", -1)
    files.put(HELPER, {"description": "Slow."})
    assert files.plan()["status"] == "planned"

    log_calls(launch(owner, helper).run, "memory.search")
    result = files.run("apply", files.root)
    assert (result.exit_code, "would hold up agents" in result.output) == (1, True)


def test_only_a_new_version_ends_a_rollout_and_the_plan_says_so(owner, helper, files):
    rollout_start(owner, helper, {"persona": "New"}, 20)
    assert done(files.apply()) == []
    files.put(HELPER, settings={"max_turns": 5})
    assert said(files.plan()["notes"]) == {HELPER: "This ends its rollout."}
    assert helper.rollouts.get().status == "running"
    files.apply()
    assert helper.rollouts.get().status == "rolled_back"


def test_a_skills_files_and_scope_are_planned_and_applied(files, owner):
    skill = skill_create(owner, name="pdf", profile="helper", front_matter={"license": "MIT"})
    skill_files_replace(owner, "pdf", {"go": Upload(b"ls", True), ".gitignore": Upload(b"*")})
    files.export()
    assert files.plan()["status"] == "unchanged"
    listed = json.loads(files.document("skills/pdf").read_text())["files"]
    more = {name: {"file": name} for name in ("check.py", "guide.md")}
    for name in more:
        (files.root / "skills/pdf" / name).write_text("x")
    files.put("skills/pdf", files=listed | more)
    assert gains(files.plan()) == {"skill pdf": ["new code that runs may execute, in check.py"]}
    files.export()
    folder = files.root / "skills/pdf"

    (folder / "files/new").write_text("x")
    assert "“files/new” is not under" in files.plan()["errors"][0]["message"]
    (folder / "files/new").unlink()
    (folder / "files/go").write_bytes(b"rm\r\n")
    files.put("skills/pdf", profile=None)
    assert gains(files.apply()) == {
        "Runs in this workspace": ["the skill pdf"],
        "skill pdf": ["other code that runs may execute, in go"],
    }

    document = json.loads(files.document("skills/pdf").read_text())
    for later in ("files", "executable", "project", "profile", "front_matter"):
        del document[later]
    files.document("skills/pdf").write_text(json.dumps(document | {"label": "As in 0.1.0"}))
    shutil.rmtree(folder / "files")
    [change] = files.apply()["changes"]
    assert [field["name"] for field in change["fields"]] == ["label"]
    assert [file.text for file in skill.files.all()] == ["*", "ls"]

    files.remove("skills/pdf"), files.remove(HELPER)
    assert done(files.apply("--prune")) == ["delete profile helper", "delete skill pdf"]


def test_a_skill_keeps_its_scope_through_renaming_replacing_and_pruning(files, owner, helper):
    project_create(owner, name="web")
    skill = skill_create(owner, name="pdf", project="web", profile="coder")
    make_profile(owner, "Coder")  # It replaces the built-in.
    skill_update(owner, "writing-tests", profile="helper")
    profile_update(owner, helper, {"slug": "aide"})
    files.export()
    assert files.plan()["status"] == "unchanged"

    files.remove("projects/web")
    assert "the skill “pdf”" in str(files.apply("--prune")["errors"])
    files.export()
    files.remove("profiles/coder"), files.remove("profiles/aide")
    files.remove("skills/writing-tests")
    report = files.apply("--prune")
    assert "the skill writing-tests" in gains(report)["Runs in this workspace"]
    assert files.apply("--prune", "--allow-widening")["status"] == "applied"
    skill.refresh_from_db()
    assert (skill.project.name, skill.profile.slug, skill.profile.built_in) == (
        "web",
        "coder",
        True,
    )


def test_a_zip_that_cannot_be_read_whole_is_refused(api, monkeypatch):
    def refusal(*entries):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for entry in entries:
                archive.writestr(entry, "x")
        reply = api.post("/plan", {"archive": packed.getvalue()})
        assert reply.status_code == 422
        return reply.text

    link, bomb = zipfile.ZipInfo("skills/a"), zipfile.ZipInfo("b")
    link.external_attr, bomb.compress_type = 0o120777 << 16, zipfile.ZIP_BZIP2
    assert "skills/a: It is a link" in refusal(link)
    assert "Deflate" in refusal(bomb)
    for limit in ("MAX_FILES", "MAX_BYTES"):
        with monkeypatch.context() as patch:
            patch.setattr(uploads, limit, 1)
            assert "Apply some of its folders at a time" in refusal("a", "b")
