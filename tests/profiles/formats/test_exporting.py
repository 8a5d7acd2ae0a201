import io
import zipfile

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from agentsettings.workspaces.services.workspaces import workspace_update
from capabilities.mcps.services import server_save
from capabilities.models import McpServer, ServerTool
from profiles.formats import importing
from profiles.formats.claude import frontmatter
from profiles.formats.exporting import export
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from profiles.models import Profile
from profiles.services.editing import profile_create, profile_update
from profiles.services.lifecycle import profile_delete
from tests.profiles.formats.test_claude_agent import AGENT, bring, imported
from tests.support.pages import html, text


def subagent(owner, profile):
    [content] = export(owner, "claude-agent", profile).files.values()
    return content.decode()


def tools(owner, profile):
    return frontmatter.split(subagent(owner, profile))[0]["tools"]


@pytest.fixture
def command(server, api, tmp_path):
    environment = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
    return lambda *slug: CliRunner().invoke(
        main, ["export", *slug, "--out", str(tmp_path / "out")], env=environment
    )


def test_a_subagent_goes_back_with_its_keys_but_none_that_widen(owner):
    extra = "background: true\npermissionMode: bypassPermissions\nmcpServers: [hunter2]\nhooks:"
    bring(owner, AGENT.replace("hooks:", extra).replace("Bash(git log:*), ", ""))
    written = subagent(owner, imported())
    assert "background: true\n" in written
    assert not [word for word in ["bypass", "hunter2", "hooks"] if word in written]
    assert tools(owner, imported()) == "Read, Glob, Grep, mcp__hub__get_issue, mcp__docs__*"
    assert "hooks:" in subagent(
        owner, profile_update(owner, imported(), {"native_tools": ["shell"]})
    )


def test_a_limited_shell_does_not_bring_back_hooks(owner):
    bring(owner, AGENT)
    assert "hooks" not in subagent(owner, imported())


def test_a_profile_with_no_tools_does_not_inherit_them_all(owner, profile):
    assert tools(owner, profile_update(owner, profile, {"native_tools": []})) == "TaskStop"


def test_a_tool_that_is_switched_off_is_not_exported(owner, profile):
    hub = server_save(owner, name="hub", config={"command": "hub"}, enabled=False)
    McpServer.objects.filter(pk=hub.pk).update(enabled=True)
    for name in ["get", "drop"]:
        ServerTool.objects.create(server=hub, name=name, tier="ops", enabled=name == "get")
    values = {"native_tools": [], "capability_allowlist": ["hub.*", "supacloud.full"]}
    assert tools(owner, profile_update(owner, profile, values)) == "mcp__hub__get"


def test_importing_again_keeps_the_model_chosen_since(owner):
    unknown = AGENT.replace("sonnet", "gpt-9")
    bring(owner, unknown)
    assert imported().unmapped_model == "gpt-9"
    chosen = {"model_policy": "fixed", "fixed_model": "claude-sonnet-5-5", "unmapped_model": ""}
    profile_update(owner, imported(), chosen)
    assert bring(owner, unknown)[0].status == "unchanged"


@pytest.mark.parametrize("keep", [True, False])
def test_subagents_stay_callable_only_on_request(owner, keep):
    import_files(owner, [SourceFile("a.md", AGENT.encode())], dry_run=False, keep_callable=keep)
    assert imported().allow_as_subagent is keep


def test_progress_is_known_while_an_import_lasts(owner, api, monkeypatch):
    monkeypatch.setattr(importing, "SECONDS_BETWEEN_REPORTS", 0)
    seen = [api.get("/import/progress").json() for _ in importing.with_progress(owner, ["a", "b"])]
    assert seen == [{"done": 0, "total": 2}, {"done": 1, "total": 2}]
    assert api.get("/import/progress").json()["total"] == 0


def test_an_import_that_fails_clears_its_progress_at_once(owner, monkeypatch):
    monkeypatch.setattr(importing, "SECONDS_BETWEEN_REPORTS", 0)
    monkeypatch.setattr(importing, "noticing", lambda actor: 1 / 0)
    # Keeping the error keeps its frames, so the garbage collector cannot do the clearing.
    with pytest.raises(ZeroDivisionError) as _kept:
        import_files(owner, [SourceFile("a.md", AGENT.encode())], dry_run=False)
    assert importing.progress_of(owner).total == 0


def test_the_dialog_says_what_is_lost_and_offers_a_zip(owner, profile, pages):
    profile_update(owner, profile, {"require_review": True})
    dialog = pages.get("export", profile="helper", format="claude-agent")
    assert "require_review" in text(dialog)
    download = pages.client.get(html(dialog).select_one("a[download]")["href"])
    assert zipfile.ZipFile(io.BytesIO(download.content)).namelist() == ["helper.md"]


def test_the_command_removes_only_its_own_stale_files(command, owner, profile, tmp_path):
    gone = profile_create(owner, {"name": "Gone", "persona": "Brief."})
    command()
    folder = tmp_path / "out/profiles/gone"
    (folder / "README.md").write_text("Mine")
    profile_delete(owner, gone)
    assert "Removed" not in command("helper").output
    assert "Removed profiles/gone/persona.md" in command().output
    assert [file.name for file in folder.iterdir()] == ["README.md"]


def test_the_command_follows_no_link_out_of_its_folder(command, profile, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/profiles").symlink_to(tmp_path)
    assert "Nothing was written" in command().output
    assert not (tmp_path / "helper").exists()


def test_a_subagent_gets_no_tool_that_autonomy_withholds(owner, profile):
    hub = server_save(owner, name="hub", config={"command": "hub"}, enabled=True)
    for name, tier in {"get": "read", "put": "ops"}.items():
        ServerTool.objects.create(server=hub, name=name, tier=tier)
    values = {"capability_allowlist": ["hub.*", "unknown.*"], "autonomy_level": "observe"}
    observer = profile_update(owner, profile, values)
    assert tools(owner, observer) == "Read, Glob, Grep, mcp__hub__get"
    assert "Native tools not exported: edit." in export(owner, "claude-agent", observer).notes


def test_a_subagent_gets_its_template_filled_in(owner, profile):
    template = {"instructions": "Be {A}.", "instructions_are_template": True}
    filled = profile_update(owner, profile, template | {"fragments": {"A": "brief"}})
    assert subagent(owner, filled).endswith("Be brief.\n")


def test_a_profile_that_a_format_cannot_hold_is_named_and_the_rest_are_exported(owner):
    profile_create(owner, {"name": "Long", "instructions": "x" * 40_000})
    for slug in ("a-b", "a_b"):
        profile_create(owner, {"name": slug})
    exported = export(owner, "supi")
    assert list(exported.files) == ["a-b/profile.json"]
    left_out = {note.partition(":")[0] for note in exported.notes if "is not exported" in note}
    assert len(left_out) == 2
    assert "long" in left_out


@pytest.mark.parametrize(("model", "written"), [("claude-9", "claude-9"), ("Some Model 9", None)])
def test_a_subagent_names_an_unmapped_model_only_by_its_id(owner, profile, model, written):
    keys, _ = frontmatter.split(
        subagent(owner, profile_update(owner, profile, {"unmapped_model": model}))
    )
    assert keys.get("model") == written


def test_a_subagent_gets_an_effort_that_claude_code_has(owner, profile):
    minimal = profile_update(owner, profile, {"reasoning_effort": "minimal"})
    assert "effort: low\n" in subagent(owner, minimal)
    assert "minimal became low" in " ".join(export(owner, "claude-agent", minimal).notes)


def test_a_subagent_export_says_which_tools_asked_first(owner, profile):
    workspace_update(owner, autonomy_level="supervised")
    notes = export(owner, "claude-agent", Profile.objects.get(pk=profile.pk)).notes
    assert "These ask first here, and follow Claude Code's own settings there: edit." in notes
