import json
import shutil

import pytest
from click.testing import CliRunner

from agentsettings.cli import main
from agentsettings.client import importing
from agentsettings.client.searching import find
from capabilities.mcps.services import server_save
from capabilities.models import Skill
from profiles.formats.importing import import_files
from profiles.formats.sources import SourceFile
from tests.support.checkouts import ARRIVES, FILES, PRIVATE, assert_arrived, write_files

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


def test_a_checkout_imports_alike_however_it_is_given(command, owner, tmp_path):
    shop = write_files(tmp_path / "shop", FILES | {f"src/{n}.ts": PRIVATE for n in range(2_000)})
    (shop / ".agents/skills/triage/scripts/run.py").chmod(0o755)
    code, items = command(".", folder="shop")

    assert code == 0
    created = [item for item in items.values() if item["status"] == "created"]
    assert {item["kind"]: [item["name"]] for item in created} == ARRIVES
    assert_arrived(owner.workspace)
    assert Skill.objects.get(name="triage").files.get(executable=True).path.endswith(".py")
    assert items[".agents/skills/triage/SKILL.md"]["losses"] == ["Passed over: .env."]
    assert items["src"]["notes"][1] == "2,040 files: 2,000 .ts, 40 .py."
    named = {".git", ".env", "dist", "vendor", "node_modules", ".claude/commands/ship.md"}
    assert named < items.keys()
    assert items[".cursor/agents/reviewer.md"]["notes"][1].startswith(".claude/agents/reviewer.md ")
    report = importing.describe(list(items.values()), dry_run=False).splitlines()
    assert len(report) < 50
    assert report[-1] == f"5 created, {len(items) - 5} skipped."

    shutil.copytree(shop, tmp_path / "download/shop-main")
    archive = tmp_path / shutil.make_archive(tmp_path / "a", "zip", tmp_path / "download")
    for typed in [shop, archive]:
        assert not any(PRIVATE.encode() in each.content for each in find([typed]).uploads.values())
    again = [*command("a.zip")[1].values(), *command("shop/.claude/settings.json")[1].values()]
    again += map(
        vars, import_files(owner, [SourceFile("a.zip", archive.read_bytes())], dry_run=False)
    )
    assert [item["status"] for item in again if item["status"] != "skipped"] == ["unchanged"] * 11


def test_more_than_one_request_holds_is_sent_in_parts(command, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "MAX_FILES", 4)
    files = {f"kit/agents/{number}.md": NAMED.format(f"a{number}") for number in range(5)}
    for folder, name in ["aa", "bb", "cc", "dd", "ea"]:
        files |= {f"kit/{folder}/SKILL.md": NAMED.format(name), f"kit/{folder}/x.txt": folder}
    files |= {f"kit/big/{name}": NAMED.format("big") for name in ["SKILL.md", *"wxyz"]}
    write_files(tmp_path, files)
    for options in [["--dry-run"], []]:
        _, items = command("kit", *options)
        failed = [path for path, item in items.items() if item["status"] != "created"]
        assert (len(items), failed) == (11, ["kit/big/SKILL.md"])
        assert items["kit/e/SKILL.md"]["name"].startswith("a-e-")  # It went with its namesake.


def test_a_link_uploads_no_file_from_elsewhere_under_another_name(tmp_path):
    private = ["home/credentials", "home/notes.md", "kit/.env", "kit/.git/config"]
    write_files(tmp_path, dict.fromkeys(private, PRIVATE))
    write_files(tmp_path / "kit", {"a/SKILL.md": NAMED.format("a"), "shared.py": "print()"})
    links = {"CLAUDE.md": "home/credentials", "a/home": "home", "a/shared.py": "kit/shared.py"}
    links |= {f"a/{number}.md": target for number, target in enumerate(private)}
    for link, target in links.items():
        (tmp_path / "kit" / link).symlink_to(tmp_path / target)
    assert list(find([tmp_path / "kit"]).uploads) == ["../kit/a/SKILL.md", "../kit/a/shared.py"]


def test_a_skill_at_the_top_of_a_repository_does_not_take_all_of_it(command, owner, tmp_path):
    files = {
        "SKILL.md": NAMED.format("top") + " Run bin/go.",
        ".claude/agents/a.md": NAMED.format("a"),
        **dict.fromkeys(["bin/go", "scripts/a.sh", "src/app.py"], "Text"),
    }
    write_files(tmp_path / "top", files)
    _, items = command("top")
    bundled = Skill.objects.get(name="top").files.values_list("path", flat=True)
    assert sorted(bundled) == ["bin/go", "scripts/a.sh"]
    assert items["top/SKILL.md"]["losses"] == ["Passed over: src."]
    assert items["top/.claude/agents/a.md"]["status"] == "created"
