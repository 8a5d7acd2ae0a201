"""Rules in imports and exports. A profile never arrives anywhere with fewer restrictions."""

import pytest

from agentsettings.workspaces.services.workspaces import project_create
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.rules.explaining import explain
from profiles.rules.services import rule_create, rule_update
from profiles.selectors import get_profile
from tests.support.cast import make_profile
from tests.support.configuration import changed_files

LIMITED = """\
tools: Bash(git log:*), Bash(npm run test *), Bash(cat:*), Read(*.md), Edit(docs/**), \
WebFetch(domain:docs.acme.example)
disallowedTools: Bash(git log --all:*), Read(./private/**)"""
VERDICTS = {
    ("shell", "git log -3"): "allow",
    ("shell", "npm run test"): "allow",
    ("shell", "git push"): "deny",
    ("shell", "git log && make"): "deny",
    ("shell", "git log -3 --all"): "deny",
    ("shell", "cat private/a.md"): "deny",
    ("read", "src/a.md"): "allow",
    ("read", "/etc/a.md"): "deny",
    ("read", "a.py"): "deny",
    ("read", "private/a.md"): "deny",
    ("edit", "docs/a/b.txt"): "allow",
    ("edit", "src/docs/b.txt"): "deny",
    ("web", "https://docs.acme.example/a"): "allow",
    ("web", "https://acme.example/"): "deny",
}
SUBJECTS = {"shell": "command", "read": "path", "edit": "path", "web": "url"}
NO_RM = {"name": "no-rm", "effect": "deny", "tools": ["native.shell"], "when": {"commands": ["rm"]}}


def bring(actor, files, **options):
    sources = [SourceFile(path, content) for path, content in files.items()]
    return import_files(actor, sources, **{"dry_run": False} | options)


def agent(keys):
    return {
        "agents/helper.md": f"---\nname: helper\ndescription: Helps\n{keys}\n---\nText".encode()
    }


def helper(actor):
    return get_profile(actor, slug="helper")


def verdict(actor, native, subject):
    arguments = {SUBJECTS[native]: subject}
    return explain(actor, helper(actor), None, f"native.{native}", arguments).verdict.effect


def statuses(items):
    return {item.status for item in items}


@pytest.mark.parametrize("format_", ["native", "claude-agent"])
def test_narrower_tools_become_rules_that_survive_an_export(owner, outsider, format_):
    bring(owner, agent(LIMITED))
    exported = export(owner, format_, helper(owner)).files
    bring(outsider, exported)
    for actor in (owner, outsider):
        assert {call: verdict(actor, *call) for call in VERDICTS} == VERDICTS
    assert statuses(bring(owner, agent(LIMITED)) + bring(owner, exported)) == {"unchanged"}


@pytest.mark.parametrize("format_", ["native", "claude-agent"])
def test_a_limited_shell_is_no_way_round_a_missing_edit_tool(owner, outsider, format_):
    bring(owner, agent("tools: Read, Bash(git:*)"))
    bring(outsider, export(owner, format_, helper(owner)).files)
    for actor in (owner, outsider):
        for command in ("git log 2>/dev/null", "git add -A && git commit -m x", "git switch -c a"):
            assert verdict(actor, "shell", command) == "allow"
        assert verdict(actor, "shell", "git log > ~/.bashrc") == "deny"


@pytest.mark.parametrize(
    ("keys", "natives", "conditions"),
    [
        ("tools: Bash, Bash(git:*)", ["shell"], []),
        ("tools: Bash(*)", ["shell"], []),
        ("tools: Bash(npm test), Bash(./x.sh:*), Bash(git * main), Bash(git -C:*)", [], []),
        ("tools: Bash(git:*\ndisallowedTools: x", [], []),
        ("tools: Read(../a), Read(!a), Grep(a), WebFetch(domain:acme.*)", [], []),
        ("tools: Bash(git:*)\ndisallowedTools: Bash", [], []),
        ("tools: Bash(git:*)\npermissionMode: plan", [], []),
        ("tools: Bash\ndisallowedTools: Bash(curl * | sh)", [], []),
        ("tools: Bash\ndisallowedTools: Bash(git push*)", ["shell"], [{"commands": ["git push*"]}]),
        ("tools: Bash\ndisallowedTools: Read(a/b)", ["shell"], [{"paths": ["**/a/b"]}]),
    ],
)
def test_an_entry_that_no_rule_can_keep_to_gives_nothing(owner, keys, natives, conditions):
    bring(owner, agent(keys))
    assert helper(owner).native_tools == natives
    assert [rule.when for rule in helper(owner).rules.all()] == conditions


def test_importing_again_touches_only_the_imports_own_rules(owner):
    rule_create(owner, NO_RM | {"name": "helper-shell-only"})
    bring(owner, agent("tools: Bash(git:*)"))
    rule_create(owner, NO_RM | {"profile": "helper"})
    assert statuses(bring(owner, agent("tools: Bash(git:*)"))) == {"unchanged"}
    [item] = bring(owner, agent("tools: Bash"))
    assert item.status == "updated"
    assert item.notes[-1] == (
        "Widens access: calls that the rule helper-shell-only-2 refuses, "
        "calls that the rule helper-shell-writes-denied refuses."
    )
    assert helper(owner).rules.get().name == "no-rm"
    assert owner.workspace.rules.get(name="helper-shell-only").when == NO_RM["when"]


@pytest.mark.parametrize(
    ("format_", "shell"), [("claude-agent", "Bash"), ("supi", "bash"), ("llms", "run_bash")]
)
def test_a_format_that_cannot_hold_a_rule_leaves_out_its_tools(owner, format_, shell):
    values = {"native_tools": ["read", "shell"], "capability_allowlist": ["gh.get"]}
    profile = make_profile(owner, description="Helps", **values)

    def written():
        return b"".join(export(owner, format_, profile).files.values()).decode()

    assert shell in written()
    rule = {"tools": ["native.shell", "gh.*"], "when": {"does": ["force-push"]}}
    rule_create(owner, NO_RM | rule | {"profile": "helper"})
    assert (shell in written(), "mcp__gh" in written()) == (False, False)
    assert "no-rm" in " ".join(export(owner, format_, profile).notes)


def test_a_workspace_export_holds_every_rule_that_is_not_as_it_ships(owner, outsider, profile):
    for actor in (owner, outsider):
        project_create(actor, name="shop")
    scopes = [{}, {"profile": "coder"}, {"project": "shop"}, {"profile": "helper"}]
    for number, scope in enumerate(scopes):
        rule_create(owner, NO_RM | {"name": f"rule-{number}"} | scope)
    rule_update(owner, "discard-work", {"effect": "deny"})
    files = changed_files(owner)
    assert sum(path.startswith("rules/") for path in files) == 4
    assert statuses(bring(outsider, files, dry_run=True)) == {"created", "updated", "unchanged"}
    bring(outsider, files)
    ours, theirs = ([rule.as_json() for rule in a.workspace.rules.all()] for a in (owner, outsider))
    assert ours == theirs


def test_a_file_of_rules_is_imported_rule_by_rule(owner):
    content = b"""\
- {name: quiet, effect: deny, tools: [native.web], mode: off}
- {effect: deny, tools: [native.web]}
- {name: lost, effect: deny, tools: [native.web], profile: nobody}
"""
    items = bring(owner, {"acme.rules.yaml": content, "alerts/rules.yml": b"groups: []"})
    assert [(item.name, item.status) for item in items] == [
        ("quiet", "created"),
        ("line 2", "failed"),
        ("lost", "failed"),
        ("rules", "skipped"),
    ]
    assert owner.workspace.rules.get(name="quiet").mode == "off"
    assert bring(owner, {"rules.yaml": content})[0].status == "unchanged"
