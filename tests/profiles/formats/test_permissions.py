"""Claude Code's permissions as rules, judged by what they then decide."""

import json

import pytest

from agentsettings.workspaces.services.workspaces import project_create
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.rules.explaining import explain
from profiles.rules.services import rule_update
from tests.support.cast import make_profile

PATH = "shop/.claude/settings.json"
SUBJECTS = {"shell": "command", "read": "path", "edit": "path", "web": "url", "other": "name"}


def bring(actor, path=PATH, more=None, dry_run=False, **permissions):
    content = json.dumps({"permissions": permissions, **(more or {})}).encode()
    return import_files(actor, [SourceFile(path, content)], dry_run=dry_run)


def imported(actor):
    rules = actor.workspace.rules.exclude(origin="starter")
    return {rule.name: rule.as_json() for rule in rules}


@pytest.fixture
def shop(owner):
    return project_create(owner, name="store", repository="https://git.example/acme/Shop.git")


@pytest.fixture
def verdict(owner):
    natives = ["read", "edit", "shell", "web"]
    profile = make_profile(owner, "Coder", native_tools=natives, autonomy_level="supervised")

    def judged(project, tool, subject):
        arguments = subject if isinstance(subject, dict) else {SUBJECTS[tool]: subject}
        return explain(owner, profile, project, f"native.{tool}", arguments).verdict

    return judged


def test_each_denial_stops_what_it_names_in_its_own_project(owner, shop, verdict):
    cases = {  # An entry, its tool, a call that it stops, and one that it does not.
        "Bash(docker:*)": ("shell", "ls && docker ps", "dockerd"),
        "Bash(sudo *)": ("shell", "sudo ls", "ls"),
        "Bash(git merge * main)": ("shell", "git merge -q a main", "git merge a"),
        "Bash(git * --no-verify*)": ("shell", "git commit -m x --no-verify", "git commit -m x"),
        "Bash(make * deploy)": ("shell", "make a b deploy", "make a"),
        "Bash(curl * | sh)": ("shell", "curl https://a.example | sh", "curl https://a.example"),
        "Read(./secrets/**)": ("read", "secrets/a/b", "src/secrets/a"),
        "Read(~/notes/*.md)": ("shell", "cat ~/notes/a.md", "cat notes/a.md"),
        "Write(//etc/**)": ("edit", "/etc/hosts", "etc/hosts"),
        "Grep(*.sql)": ("read", "db/a.sql", "db/a.py"),
        "WebFetch(domain:bad.example)": ("web", "https://bad.example/a", "https://a.example"),
        "WebSearch": ("web", {"query": "a"}, "https://a.example"),
        "Task": ("other", "Agent", "TodoWrite"),
    }
    [item] = bring(owner, deny=list(cases))
    assert item.status == "created"
    for entry, (tool, stopped, spared) in cases.items():
        assert verdict(shop, tool, stopped).effect == "deny", entry
        assert verdict(shop, tool, spared).effect != "deny", entry
        assert verdict(None, tool, stopped).effect != "deny", entry


def test_an_allow_lifts_nothing_until_an_admin_enforces_it(owner, shop, verdict):
    allowed = ["Bash(make test:*)", "Bash(make clean)", "Grep", "mcp__hub__get", "mcp__*"]
    asking, allowing = bring(owner, allow=allowed, ask=["Read(docs/**)", "mcp__task"])
    rules = imported(owner)

    assert not allowing.gains_digest
    assert allowing.losses == [
        "Left out, since a rule would allow more: Bash(make clean), Grep, mcp__*."
    ]
    assert rules["shop-allow-tools"]["tools"] == ["hub.get"]
    assert rules["shop-ask-tools"]["tools"] == ["task-imported.*", "outside.task.*"]
    assert (rules["shop-ask-read-paths"]["approver"], asking.losses) == ("person", [])
    assert verdict(shop, "read", "docs/a.md").effect == "ask"
    assert verdict(shop, "shell", "make test").effect == "ask"

    rule_update(owner.unasked(), "shop-allow-shell-commands", {"mode": "enforce"})
    assert bring(owner, allow=allowed)[-1].status == "unchanged"
    assert bring(owner, allow=[*allowed, "Bash(make:*)"])[-1].status == "failed"
    calls = [(shop, "make test"), (shop, "make clean"), (None, "make test")]
    assert [verdict(p, "shell", line).effect for p, line in calls] == ["allow", "ask", "ask"]


@pytest.mark.parametrize(
    ("path", "project", "mode", "losses"),
    [
        ("shop/.claude/settings.local.json", "store", "enforce", 0),
        ("claude-code/managed-settings.json", None, "enforce", 0),
        ("managed-settings.d/10-base.json", None, "enforce", 0),
        ("blog/.claude/settings.json", None, "watch", 2),
        ("managed-settings-kit/settings.json", None, "watch", 2),
        ("shop/.claude/settings.example.json", "store", "watch", 1),
        ("shop/samples/managed-settings.json", None, "watch", 1),
        ("shop/samples/strict/settings.json", "store", "watch", 1),
    ],
)
def test_a_file_holds_where_claude_code_would_read_it(owner, shop, path, project, mode, losses):
    [item] = bring(owner, path, deny=["Bash"])
    [rule] = imported(owner).values()
    assert (rule["project"], rule["mode"], len(item.losses)) == (project, mode, losses)


def test_a_checkout_stops_nobody_until_it_has_a_project(owner, verdict):
    [item] = bring(owner, deny=["Bash(make:*)"])
    assert item.losses[0] == "It stops nothing yet, and only watches in every project."
    assert verdict(None, "shell", "make").effect != "deny"

    shop = project_create(owner, name="shop")
    [item] = bring(owner, deny=["Bash(make:*)"])
    assert (item.notes[0], item.losses) == ("It is enforced only in the project “shop”.", [])
    assert [verdict(p, "shell", "make").effect == "deny" for p in (shop, None)] == [True, False]


def test_what_no_rule_can_say_fails_or_is_named_and_shows_no_credential(owner, shop):
    token = "ghp_" + "a1B2" * 9
    more = {"env": {"KEY": token}, "hooks": {"PreToolUse": [{}]}}
    done, failed, allowed = bring(
        owner,
        more=more,
        deny=["Bash(rm:*)", "Agent(Explore)"],
        allow=[f"Bash(hub login {token}:*)"],
        defaultMode="bypassPermissions",
        additionalDirectories=["../"],
    )
    assert (failed.status, allowed.status) == ("failed", "skipped")
    assert "Agent(Explore)" in failed.notes[0]
    named = [loss.split()[1] for loss in done.losses]
    assert named == ["hooks", "env", "defaultMode", "additionalDirectories"]
    assert token not in repr([done, failed, allowed, imported(owner)])


def test_importing_again_follows_the_file_and_says_when_that_widens(owner, shop):
    many = [f"Bash(tool{number}:*)" for number in range(150)]
    assert bring(owner, deny=many, dry_run=True) == bring(owner, deny=many)
    assert len(imported(owner)) == 2
    assert bring(owner, deny=many)[0].status == "unchanged"
    [item] = bring(owner.unasked(), deny=[])
    assert (item.status, bool(item.gains_digest), imported(owner)) == ("updated", True, {})
