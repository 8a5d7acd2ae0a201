import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import SETTINGS, Profile
from profiles.services.editing import profile_customise, profile_update
from profiles.services.lifecycle import promote_coder
from tests.support.archives import zipped
from tests.support.cast import launch
from tests.support.pages import html, text

AGENT = """---
name: log-reader
description: Use when: a deploy fails and the logs are long
tools: Read, Grep, Bash(git log:*), mcp__hub__get_issue, mcp__docs__*
model: sonnet
color: cyan
hooks:
  Stop: []
---

Read the logs.

Say what broke — briefly.
"""


ALIASES = "v0: &v0 x\n" + "".join(f"v{n + 1}: &v{n + 1} [{f'*v{n}, ' * 8}]\n" for n in range(7))


def bring(actor, content, path="agent.md", dry_run=False):
    content = content.encode() if isinstance(content, str) else content
    return import_files(actor, [SourceFile(path, content)], dry_run=dry_run)


def imported():
    return Profile.objects.get(slug="log-reader")


def test_a_subagent_becomes_a_profile(owner):
    [item] = bring(owner, AGENT)
    profile = imported()
    assert profile.description == "Use when: a deploy fails and the logs are long"
    assert profile.instructions == "Read the logs.\n\nSay what broke — briefly."
    assert (profile.fixed_model, profile.color) == ("claude-sonnet-5-5", "#0891b2")
    assert profile.native_tools == ["read", "shell"]
    assert profile.rules.get(name="log-reader-shell-only").unless == {"commands": ["git log"]}
    assert profile.capability_allowlist == ["hub.get_issue", "docs.*"]
    rules = "log-reader-shell-only, log-reader-shell-writes-denied"
    assert f"Adds rules to the profile: {rules}." in item.notes
    assert "Not carried over: hooks." in item.notes


@pytest.mark.parametrize(
    ("keys", "natives", "allowlist"),
    [
        ("tools: []", [], ["supacloud.*"]),
        ("tools:", [], ["supacloud.*"]),
        ("tools: [Read, Write]", ["read", "edit"], ["supacloud.*"]),
        ("tools:\n  - Bash\n  - WebFetch", ["shell", "web"], ["supacloud.*"]),
        ("tools: Grep NotebookEdit", [], ["supacloud.*"]),
        ("tools: mcp__supacloud__full, mcp__task__*", [], ["supacloud.*"]),
        ("tools: mcp__hub__*\ndisallowedTools: mcp__hub__wipe", [], ["supacloud.*"]),
        ("disallowedTools: Write, Bash", ["read", "web"], ["supacloud.*", "supacloud.read.*"]),
        ("Allowed-Tools: Read, Bash\nDisallowedTools: Bash", ["read"], ["supacloud.*"]),
        ('description: Use when: x\n"tools": Read', ["read"], ["supacloud.*"]),
        ("tools: Read, Edit\npermissionMode: plan", ["read"], ["supacloud.*"]),
    ],
)
def test_an_import_never_grants_more_than_the_file(owner, keys, natives, allowlist):
    bring(owner, f"---\nname: log-reader\n{keys}\n---\nText")
    assert (imported().native_tools, imported().capability_allowlist) == (natives, allowlist)


@pytest.mark.parametrize(
    "saved",
    [
        AGENT.encode("utf-8-sig"),
        AGENT.replace("\n", "\r\n"),
        AGENT.replace("\n", "\r"),
        AGENT.rstrip(),
        "\n" + AGENT.replace("---\n", "--- \n"),
    ],
    ids=["bom", "crlf", "cr", "no final newline", "stray space"],
)
def test_a_file_as_people_save_it_equals_a_clean_one(owner, saved):
    bring(owner, AGENT)
    assert [item.status for item in bring(owner, saved)] == ["unchanged"]


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (AGENT.encode("utf-16"), "failed", "not UTF-8"),
        (AGENT.encode("cp1252"), "failed", "not UTF-8"),
        ("---\nname: a\n", "failed", "no closing ---"),
        ("---\nname: a\n---\n\x00", "failed", "NUL"),
        ("---\nname: a\nmaxTurns: lots\n---\n", "failed", "maxTurns must be"),
        ("---\nname: a\n---\n" + "x" * 270_000, "failed", "262,144 characters"),
        ('---\nname: a\ncolor: "\\ud800"\n---\n', "failed", "broken Unicode"),
        (f"---\nname: a\n{ALIASES}permissionMode: *v7\n---\n", "failed", "aliases"),
        ("# A readme", "skipped", "No front matter"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(owner, content, status, cause):
    [item] = bring(owner, content)
    assert item.status == status
    assert cause in item.notes[0]
    assert not Profile.objects.filter(slug__in=["a", "log-reader"]).exists()


def test_each_file_in_a_zip_stands_alone(owner):
    files = {
        "a/bad.md": "---\nname: bad",
        "a/good.md": AGENT,
        "__MACOSX/a/._good.md": "\0",
        "b.md": AGENT,
    }
    items = bring(owner, zipped(files), "agents.zip")
    assert [item.status for item in items] == ["created", "failed", "skipped"]


def test_a_zip_bomb_is_refused(owner):
    files = {f"agents/{number}.md": bytes([number]) * 8_000_000 for number in range(13)}
    [item] = bring(owner, zipped(files), "bomb.zip")
    assert item.notes == ["Unpacked, the import would be over 96 MB."]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_whose_unpacking_cannot_be_bounded_is_refused(owner, method):
    [item] = bring(owner, zipped({"a.md": AGENT}, method), "agents.zip")
    assert (item.status, "Deflate" in item.notes[0]) == ("failed", True)


def test_an_update_says_what_it_replaces_and_widens(owner):
    bring(owner, AGENT)
    before = imported().values(SETTINGS)
    [item] = bring(owner, AGENT.replace("Grep", "Bash"), dry_run=True)
    assert item.notes[-1] == (
        "Widens access: calls that the rule log-reader-shell-only refuses, "
        "calls that the rule log-reader-shell-writes-denied refuses."
    )
    assert (item.status, imported().values(SETTINGS)) == ("updated", before)


def test_an_upload_previews_before_it_imports(pages):
    preview = pages.post("import", files=SimpleUploadedFile("a.md", AGENT.encode()))
    assert "Not carried over: hooks" in text(preview)
    assert not Profile.objects.filter(slug="log-reader").exists()
    pages.post("import", files=SimpleUploadedFile("a.md", AGENT.encode()), confirm="")
    assert imported().versions.get().note == "Imported from a.md"


def test_an_upload_widens_access_only_by_what_its_preview_showed(owner, pages):
    def post(tools, **answer):
        content = f"---\nname: log-reader\ntools: {tools}\n---\n".encode()
        return pages.post("import", files=SimpleUploadedFile("a.md", content), **answer)

    post("Read", confirm="")
    shown = html(post("Read, Edit")).select_one("[name=accepted_gains]")["value"]
    assert post("Read, Edit, Bash", confirm="", accepted_gains=shown).status_code == 409
    assert imported().native_tools == ["read"]
    post("Read, Edit", confirm="", accepted_gains=shown)
    assert imported().native_tools == ["read", "edit"]


def test_a_gain_that_was_not_previewed_does_not_hide_what_was_imported(owner, pages):
    contents = [AGENT, "---\nname: reviewer\ntools: Bash\n---\n"]
    files = [SimpleUploadedFile("a.md", content.encode()) for content in contents]
    report = text(pages.post("import", files=files, confirm=""))
    assert "Imported 1 item. 1 failed" in report
    assert "The preview did not say so" in report
    assert Profile.objects.get(slug="reviewer").built_in


def test_replacing_a_built_in_is_said_with_what_it_gains(owner):
    [item] = bring(owner, AGENT.replace("log-reader", "reviewer").replace("(git log:*)", ""))
    assert "Replaces the built-in Reviewer." in item.notes
    assert "the CLI's own shell tool" in item.notes[-1]


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("x.prompt.md", "name: x\ndescription: Do it\ntools: [search]"),
        (".claude/commands/x.md", "name: x\ndescription: Do it\ntools: Bash"),
        (".claude/commands/agents/x.md", "description: Do it"),
        ("plugin/commands/git/x.md", "name: x\ndescription: Do it\nallowed-tools: Bash"),
        ("shop/src/checks/x.md", "name: x\ndescription: Checks"),
        (".github/ISSUE_TEMPLATE/x.md", "name: Bug report"),
        ("agents/README.md", "name: x\ndescription: Our agents"),
        ("x.md", "name: x\ndescription: Do it\nargument-hint: file"),
        ("x.md", "description: Do it\nallowed-tools: Bash"),
        ("x.md", "description: Do it\nmode: agent\ntools: [search]"),
        ("agents/docs/x.md", "title: Setup\ndescription: How to begin"),
    ],
)
def test_markdown_that_is_not_an_agent_is_not_a_profile(owner, path, keys):
    [item] = bring(owner, f"---\n{keys}\n---\nText", path)
    assert (item.status, "agent" in item.notes[0]) == ("skipped", True)
    assert not Profile.objects.filter(built_in=False).exists()


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("x.md", "name: x\ndescription: Helps"),
        ("agents/languages/x.md", "name: x\ndescription: Helps"),
        ("plugin/agents/x.md", "description: Helps"),
        (".claude/agents/commands/x.md", "name: x\ndescription: Helps"),
        ("prompts/x.md", "name: x\ndescription: Helps\ntools: Read"),
        ("kit/teams/web/x.md", "name: x\ndescription: Helps\nmodel: opus"),
        ("x.md", "description: Helps\nmode: subagent"),
        ("x.agent.md", "description: Helps\nargument-hint: file\nmodel: [Claude Opus 5, GPT-5.5]"),
    ],
)
def test_an_agent_is_known_by_its_place_or_its_keys(owner, path, keys):
    [item] = bring(owner, f"---\n{keys}\n---\nText", path)
    assert (item.status, item.name) == ("created", "x")


@pytest.mark.parametrize(
    ("keys", "natives"),
    [
        ("readonly: true", ["read", "web"]),
        ("readonly: false", ["read", "edit", "shell", "web"]),
        ("tools: Read, Write, Bash\nread_only: yes", ["read"]),
        ("sandbox_mode: read-only", ["read", "web"]),
        ("permission: {edit: deny}", ["read", "web"]),
        ("permission:\n  edit: ask\n  webfetch: deny", ["read", "edit", "shell"]),
        ("permission:\n  bash:\n    '*': deny\n    git log: allow", ["read", "edit", "web"]),
        ("permission: {'*': deny, read: allow, bash: {ls: allow}}", ["read"]),
        ("permission: deny", []),
        ("permissions: [{action: shell, resource: '*', effect: deny}]", ["read", "edit", "web"]),
        ("tools: {write: false}", ["read", "web"]),
        ("tools: {'*': false, read: true}", ["read"]),
        ("tools: {Read: true}", ["read"]),
        ("tools: {'bash*': false, 'edit*': false}", ["read", "web"]),
        ('tools: Read\nuser: "Edit this" please\nassistant: I will Write it: now', ["read"]),
        ("disallowedTools: Web*", ["read", "edit", "shell"]),
    ],
)
def test_another_clients_limits_hold(owner, keys, natives):
    bring(owner, f"---\nname: log-reader\n{keys}\n---\nText")
    assert imported().native_tools == natives


@pytest.mark.parametrize(
    "keys",
    ["tools: {allow: [Read], deny: [Bash]}", "tools: {Read, Grep}", "permissions: {deny: [Bash]}"],
)
def test_limits_that_cannot_be_read_fail_the_file(owner, keys):
    [item] = bring(owner, f"---\nname: log-reader\n{keys}\n---\nText")
    assert item.status == "failed"


def test_a_plugins_command_is_no_profile_whatever_its_keys(owner):
    keys = "name: deploy\ndescription: Deploys\ntools: Bash"
    [item] = bring(owner, f"---\n{keys}\n---\nText", "plugin/commands/deploy.md")
    assert item.status == "skipped"


@pytest.mark.parametrize("keys", ["disallowedTools: Skill", "permission: {skill: deny}"])
def test_an_agent_that_is_denied_skills_sees_none(owner, keys):
    bring(owner, f"---\nname: log-reader\n{keys}\n---\nText")
    assert imported().visible_skills == []


def test_another_clients_agent_is_named_as_such_and_keeps_its_switches(owner):
    keys = "description: Reads\ndisable: true\nsteps: 5\ntools: {hub_*: false}"
    keys += "\nmodel: openai/gpt-5.5\noptions: {token: hunter2}"
    [item] = bring(owner, f"---\n{keys}\n---\nText", ".opencode/agents/log-reader.md")
    profile = imported()
    assert (profile.enabled, profile.max_turns, profile.default_agent) == (False, 5, "codex")
    assert (profile.capability_allowlist, profile.foreign) == (["supacloud.*"], {})
    assert "an agent of OpenCode" in item.notes[0]


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("Fixes issues such as #123", "Fixes issues such as #123"),
        ("!important & brief 🙂", "!important & brief 🙂"),
        ("[WIP]", "[WIP]"),
        ("Helps\n# color: red", "Helps"),
        ("Such as:\nContext: Lost\nuser: 'Help'", "Such as: Context: Lost user: 'Help'"),
        ("A\n\n<example>\nContext: B\n</example>", "A <example> Context: B </example>"),
        ("|\n  A\n<example>\nContext: B", "A <example> Context: B"),
        ('"A\nNote: B"', "A Note: B"),
    ],
)
def test_a_description_arrives_whole(owner, written, description):
    bring(owner, f"---\nname: log-reader # ours\ndescription: {written}\ntools: Read\n---\nText")
    assert (imported().description, imported().native_tools) == (description, ["read"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("tools: Read\ntools: Bash", "“tools” twice"),
        ("color: a: b\ntools: Read\ntools: Bash", "“tools” twice"),
        ("description: Helps\n tools: Read", "“tools” line reads as part of “description”"),
        ("description: Helps\ntools = Read", "“tools” line reads as part of “description”"),
        ("model: opus\n tools: Read", "“tools” line reads as part of “model”"),
        ("permission:\nedit: deny", "allow, ask or deny"),
    ],
)
def test_a_limit_that_could_be_read_two_ways_is_refused(owner, keys, cause):
    [item] = bring(owner, f"---\nname: log-reader\n{keys}\n---\nText")
    assert (item.status, cause in item.notes[0]) == ("failed", True)


@pytest.mark.parametrize("own", [False, True], ids=["built in", "own"])
def test_the_default_stays_runnable_when_the_files_model_is_unknown(owner, own):
    coder = promote_coder(owner)
    if own:
        fixed = {"model_policy": "fixed", "fixed_model": "claude-opus-5"}
        coder = profile_update(owner, profile_customise(owner, coder), fixed)
    content = "---\nname: coder\nmodel: gpt-9\n---\nCode."
    [item] = bring(owner, content, "coder.md")
    assert f"must be able to run, so it uses {coder.fixed_model or 'Auto'}." in " ".join(item.notes)
    coder.refresh_from_db()
    assert (coder.instructions, coder.unmapped_model) == ("Code.", "")
    assert launch(owner).run.profile == coder
    assert bring(owner, content, "coder.md")[0].status == "unchanged"
