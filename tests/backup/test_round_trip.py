"""Every table comes back as it was, on either engine and under other keys."""

import shutil
from zipfile import ZipFile

import pytest

from tests.backup.contents import SECRET
from tests.backup.sites import Site

pytestmark = pytest.mark.processes

AUDIT_LOG = "workspaces_auditevent"


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    source = Site(tmp_path_factory.mktemp("filled"))
    source.migrate()
    source.call("fill_every_table")
    source.file = source.directory / "backup.zip"
    source.run("backup", source.file)
    source.before = source.tables()
    return source


@pytest.fixture
def copy(filled, tmp_path):
    return Site(shutil.copytree(filled.directory, tmp_path / "copy"))


def assert_same(restored, before, restores=1):
    """But for the mark that each restore leaves."""
    for _ in range(restores):
        assert restored[AUDIT_LOG].pop()["action"] == "workspace.restored"
    restored["workspaces_workspace"][0]["revision"] -= restores
    assert restored.keys() == before.keys()
    for table in before:
        assert restored[table] == before[table], table


def test_no_table_is_empty_so_none_passes_unseen(filled):
    assert [table for table, rows in filled.before.items() if not rows] == []
    assert filled.before["capabilities_secret"][0]["ciphertext"] == SECRET


def test_sqlite_to_postgresql_and_back(filled, site, tmp_path):
    moved, back = site("postgresql"), site("sqlite")
    moved.run("restore", filled.file, "--keep-pending")
    moved.run("backup", tmp_path / "moved.zip")
    assert_same(moved.tables(), filled.before)
    back.run("restore", tmp_path / "moved.zip", "--keep-pending")
    assert_same(back.tables(), filled.before, restores=2)


def test_the_file_is_private_and_holds_no_key_of_the_servers(filled):
    assert filled.file.stat().st_mode & 0o777 == 0o600
    with ZipFile(filled.file) as file:
        everything = b"".join(map(file.read, file.namelist()))
    for name in ["secret.key", "encryption.key"]:
        assert (filled.directory / "home" / name).read_bytes() not in everything


def test_a_database_in_use_is_left_as_it_was(filled, copy):
    assert "already has people or workspaces" in copy.refusal("restore", filled.file)
    assert copy.tables() == filled.before


def test_into_a_server_that_was_started_but_never_set_up(filled, site):
    target = site()
    target.migrate()
    target.run("restore", filled.file, "--keep-pending")
    assert_same(target.tables(), filled.before)


def test_a_backup_that_could_not_give_a_secret_back_is_not_written(copy, tmp_path):
    (copy.directory / "home/encryption.key").write_text("another key")
    (folder := tmp_path / "backups").mkdir()
    assert "No key here opens the" in copy.refusal("backup", folder / "backup.zip")
    assert list(folder.iterdir()) == []


def test_the_wrong_data_directory_makes_no_empty_backup(site, tmp_path):
    assert "nothing to back up" in site("sqlite").refusal("backup", tmp_path / "backup.zip")
    assert not (tmp_path / "backup.zip").exists()


def test_what_postgresql_cannot_store_is_named_and_a_failure_leaves_it_empty(copy, site, tmp_path):
    target = site("postgresql")
    copy.call("add_nul")
    copy.run("backup", tmp_path / "nul.zip")
    copy.call("add_overlong_text")
    copy.run("backup", tmp_path / "overlong.zip")

    assert "column branch" in target.refusal("restore", tmp_path / "overlong.zip")
    assert "class " not in target.manage("inspectdb")

    said = target.run("restore", tmp_path / "nul.zip", "--keep-pending")
    assert "runs_run.answer. Rows: 1" in said
    assert "runs_run.report. Rows: 1" in said
    run = target.tables()["runs_run"][0]
    assert (run["answer"], run["report"]) == ("a?b", {"summary": "c?d"})
