import json

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from capabilities.mcps.services import server_save

NAMED = "---\nname: {}\ndescription: Helps\n---\nText"


@pytest.fixture
def command(server, api, tmp_path, monkeypatch):
    def run(*paths, folder="."):
        monkeypatch.chdir(tmp_path / folder)
        environment = {"AGENTSETTINGS_URL": server, "AGENTSETTINGS_TOKEN": api.token}
        result = CliRunner().invoke(main, ["import", *paths, "--json"], env=environment)
        return result.exit_code, {item["path"]: item for item in json.loads(result.stdout)["items"]}

    return run


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_links_are_followed_and_whatever_is_not_read_is_named(command, tmp_path):
    write(tmp_path / "shared/triage/SKILL.md", NAMED.format("triage"))
    write(tmp_path / "kit/node_modules/agents/a.md", NAMED.format("theirs"))
    (tmp_path / "kit/triage").symlink_to("../shared/triage")
    (tmp_path / "kit/up").symlink_to("..")
    (tmp_path / "kit/gone.md").symlink_to("nowhere.md")
    (tmp_path / "kit/loop.md").symlink_to("loop.md")
    code, items = command("kit")
    assert {path: item["status"] for path, item in items.items()} == {
        "kit/triage/SKILL.md": "created",
        **{f"kit/{name}": "skipped" for name in ("node_modules", "up", "gone.md", "loop.md")},
    }
    target = (tmp_path / "shared/triage").resolve()
    assert items["kit/triage/SKILL.md"]["notes"] == [f"kit/triage is a link to {target}."]
    assert code == 0


@pytest.mark.parametrize(("folder", "status"), [("commands", "skipped"), ("agents", "created")])
def test_the_working_directory_counts_as_a_files_folder(command, tmp_path, folder, status):
    write(tmp_path / folder / "a.md", NAMED.format("a"))
    assert command(".", folder=folder)[1]["a.md"]["status"] == status


def test_a_change_that_was_not_applied_fails_the_command(command, owner, tmp_path):
    server_save(owner, name="hub", config={"command": "hub"}, enabled=True)
    entry = {"command": "hub", "disabledTools": ["drop"]}
    write(tmp_path / "mcp.json", json.dumps({"mcpServers": {"hub": entry}}))
    assert command("mcp.json")[0] == 1
