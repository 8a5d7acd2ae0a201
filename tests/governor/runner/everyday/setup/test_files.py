"""People's settings files on disk: what is kept, what is refused, and what is put back."""

import json
import os

import pytest
from click import ClickException

from governor.runner.everyday.setup import files
from governor.runner.everyday.setup.files import Ledger

OWN = '{\n  "theme": "dark"\n}\n'


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def hook(file, client="one", install="/opt"):
    value = {"command": f"{install}/agentsettings-hook.py {client}"}
    return {
        "client": client,
        "file": str(file),
        "keys": ["hooks"],
        "value": value,
        "joins_list": True,
    }


def settle(home, *entries, clients=("one",)):
    ledger = Ledger(home.parent / "edits.json")
    ledger.apply(ledger.plan(list(entries), set(clients)))


def commands(file):
    return [item["command"] for item in json.loads(file.read_text())["hooks"]]


def test_what_we_made_is_removed_unless_the_person_has_used_it(home):
    settle(home, hook(home / "a/b/settings.json"), hook(home / "c/settings.json"))
    (home / "c/notes").write_text("Mine")

    settle(home)

    assert sorted(home.rglob("*")) == [home / "c", home / "c/notes"]
    assert not (home.parent / "edits.json").exists()


def test_links_and_permissions_are_kept(home):
    (target := home / "dotfile").write_text(OWN)
    target.chmod(0o640)
    (link := home / "settings.json").symlink_to("dotfile")
    (first := home / "first").write_text(OWN)
    (second := home / "second.json").hardlink_to(first)

    settle(home, hook(link), hook(second))

    assert commands(target) == commands(first) == ["/opt/agentsettings-hook.py one"]
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    settle(home)
    assert link.is_symlink()
    assert [file.read_text() for file in home.iterdir()] == [OWN] * 4


def test_a_link_that_a_client_turned_into_a_copy_is_cleaned_too(home):
    (target := home / "dotfile").write_text(OWN)
    (link := home / "settings.json").symlink_to(target)
    settle(home, hook(link))
    link.unlink()
    link.write_text(target.read_text())

    settle(home)

    assert link.read_text() == target.read_text() == OWN


def test_a_second_time_writes_nothing_and_a_moved_install_replaces_the_first(home):
    (file := home / "settings.json").write_text(OWN)
    settle(home, hook(file))
    written = [each.stat().st_ino for each in (file, home.parent / "edits.json")]

    settle(home, hook(file))
    assert [each.stat().st_ino for each in (file, home.parent / "edits.json")] == written

    settle(home, hook(file, install="/new"))
    assert commands(file) == ["/new/agentsettings-hook.py one"]
    settle(home)
    assert file.read_text() == OWN


def test_two_clients_share_a_file(home):
    file = home / "settings.json"
    settle(home, hook(file))
    settle(home, hook(file, "two"), clients=["two"])
    assert commands(file) == ["/opt/agentsettings-hook.py one", "/opt/agentsettings-hook.py two"]

    settle(home)
    assert commands(file) == ["/opt/agentsettings-hook.py two"]
    settle(home, clients=["two"])
    assert not file.exists()


def test_a_change_that_a_client_saves_meanwhile_is_not_lost(home, monkeypatch):
    (file := home / "settings.json").write_text(OWN)
    copystat, saves = files.shutil.copystat, [OWN.replace("dark", "lite")]

    def while_we_write(*arguments):
        assert (home / "settings.json.lock").is_dir()
        if saves:
            file.write_text(saves.pop())
        copystat(*arguments)

    monkeypatch.setattr(files.shutil, "copystat", while_we_write)
    settle(home, hook(file))

    assert json.loads(file.read_text()) == {"theme": "lite", "hooks": [hook(file)["value"]]}
    settle(home)
    assert file.read_text() == OWN.replace("dark", "lite")
    assert list(home.iterdir()) == [file]


def test_a_failed_write_leaves_the_file_whole(home, monkeypatch):
    (file := home / "settings.json").write_text(OWN)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files.shutil, "copystat", full)
    with pytest.raises(ClickException, match=r"settings\.json: No space left"):
        settle(home, hook(file))

    assert {each: each.read_text() for each in home.iterdir()} == {file: OWN}


def test_every_unfit_file_is_named_before_any_is_changed(home):
    for name, text in {"good": OWN, "broken": '{"key": "private" x', "locked": OWN}.items():
        (home / name).write_text(text)
    (home / "locked").chmod(0o444)
    (home / "shut").mkdir(mode=0o555)
    os.mkfifo(home / "pipe")
    names = ["good", "broken", "locked", "shut/new", "pipe", "good/below"]

    with pytest.raises(ClickException) as refusal:
        settle(home, *(hook(home / name) for name in names))

    assert refusal.value.message.replace(f"{home}/", "").splitlines() == [
        "Cannot change broken: it is not valid JSON: "
        "Expecting ',' delimiter: line 1 column 19 (char 18).",
        "Cannot change locked: it is read-only.",
        "Cannot change shut/new: the folder shut is read-only.",
        "Cannot change pipe: it is not a file.",
        "Cannot change good/below: Not a directory.",
        "Nothing was changed.",
    ]
    assert (home / "good").read_text() == OWN
    assert list(home.parent.iterdir()) == [home]


def test_what_a_crash_left_beside_a_file_is_cleared_away(home):
    file = home / "settings.json"
    file.write_text(OWN)
    settle(home, hook(file))
    (home / ".settings.json.agentsettings-draft").write_text(OWN)
    (home / "settings.json.lock").mkdir()
    os.utime(home / "settings.json.lock", (0, 0))
    settle(home)
    assert (list(home.iterdir()), file.read_text()) == ([file], OWN)
