"""Files that must be refused. Most are before the database is touched, so their tests have none."""

import json
from zipfile import ZipFile

import pytest

from agentsettings.backup import archive
from agentsettings.backup.restoring import restore
from agentsettings.common.errors import Refusal
from tests.backup.pin import CURRENT

RUNS = "tables/runs_run.jsonl"


def rewritten(path, member, change):
    with ZipFile(CURRENT) as source, ZipFile(path, "w") as target:
        for name in source.namelist():
            content = change(source.read(name)) if name == member else source.read(name)
            if content is not None:
                target.writestr(name, content)
    return path


def flip_a_byte_of_the_runs(whole):
    with ZipFile(CURRENT) as file:
        position = file.getinfo(RUNS).header_offset + 500
    return whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"SQLite format 3\0",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-1],
        lambda whole: whole.replace(b"\n", b"\r\n"),
        flip_a_byte_of_the_runs,
    ],
)
def test_wrong_bytes(tmp_path, damage):
    (file := tmp_path / "backup.zip").write_bytes(damage(CURRENT.read_bytes()))
    with pytest.raises(Refusal, match="not a backup of Agent Settings, or is cut short"):
        restore(file)


@pytest.mark.parametrize(
    ("member", "change"),
    [
        (archive.MANIFEST, lambda content: None),
        (archive.MANIFEST, lambda content: b'{"name": "An extension"}'),
        (archive.MANIFEST, lambda content: b"[1]"),
        (RUNS, lambda content: None),
        (RUNS, lambda content: content.partition(b"\n")[2]),
    ],
)
def test_a_sound_zip_with_the_wrong_contents(tmp_path, member, change):
    with pytest.raises(Refusal, match="not a backup of Agent Settings, or is cut short"):
        restore(rewritten(tmp_path / "backup.zip", member, change))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": archive.VERSION + 1, "tables": "anything"}, "format of a newer release"),
        ({"release": "100.0.0"}, "from release 100.0.0"),
        ({"migrations": [["runs", "9999_later"]]}, "lacks, runs.9999_later"),
    ],
)
def test_a_backup_from_the_future(tmp_path, fields, message):
    def change(manifest):
        return json.dumps(json.loads(manifest) | fields)

    with pytest.raises(Refusal, match=message):
        restore(rewritten(tmp_path / "backup.zip", archive.MANIFEST, change))


def test_a_backup_replaces_no_file(tmp_path):
    file = tmp_path / "backup.zip"
    with pytest.raises(Refusal, match="already exists"), archive.creating(file):
        file.write_text("made meanwhile")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["made meanwhile"]


def test_a_backup_is_private_and_nameless_until_it_is_whole(tmp_path):
    with archive.creating(tmp_path / "backup.zip"):
        [draft] = tmp_path.iterdir()
        assert (draft.suffix, draft.stat().st_mode & 0o777) == (".partial", 0o600)
    assert [path.name for path in tmp_path.iterdir()] == ["backup.zip"]


@pytest.mark.processes
def test_rows_that_do_not_fit_together_leave_the_database_empty(site, tmp_path):
    def renumber(users):
        return b"[99" + users.removeprefix(b"[1")

    file = rewritten(tmp_path / "backup.zip", "tables/workspaces_user.jsonl", renumber)
    target = site()
    assert "foreign key" in target.refusal("restore", file)
    assert "class " not in target.manage("inspectdb")
