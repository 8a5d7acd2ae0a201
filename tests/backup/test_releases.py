"""What one release stored opens, whole, in every later one."""

import pytest
from cryptography.fernet import Fernet

from agentsettings.backup import archive
from tests.backup.contents import SECRET
from tests.backup.pin import CURRENT, PINNED
from tests.backup.sites import Site
from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL
from tests.support.pages import html, text
from tests.support.visitor import visiting

# Restoring counts as a change to a workspace.
MOVES_ON = {("workspaces_workspace", "revision")}


def rows_in(path):
    """By table, then by the first column."""
    tables = {}
    with archive.opening(path) as (file, manifest):
        for name, table in manifest.tables.items():
            rows = {}
            for values in archive.read_rows(file, name):
                row = rows[values[0]] = dict(zip(table.columns, values, strict=True))
                if row.get("ciphertext"):
                    row["ciphertext"] = Fernet(manifest.key).decrypt(row["ciphertext"]).decode()
            tables[name] = rows
    return tables


def test_this_release_has_a_pinned_backup():
    [secret] = rows_in(CURRENT)["capabilities_secret"].values()
    assert secret["ciphertext"] == SECRET


def assert_no_value_is_lost(pinned, today):
    """A migration that moves or rewrites values says here what becomes of them."""
    for table, rows in pinned.items():
        for key, row in rows.items():
            assert key in today[table], table
            if not row.get("built_in"):  # Each release brings those up to date.
                kept = {name: value for name, value in row.items() if (table, name) not in MOVES_ON}
                assert {name: today[table][key][name] for name in kept} == kept, table


@pytest.mark.processes
@pytest.mark.parametrize("pinned", sorted(PINNED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_pinned_backup_opens_whole(pinned, site, serve, tmp_path):
    target = site("sqlite")  # PostgreSQL would respell the JSON.
    target.run("restore", pinned)
    target.run("backup", tmp_path / "today.zip")
    assert_no_value_is_lost(rows_in(pinned), rows_in(tmp_path / "today.zip"))

    with visiting(serve(target).url) as owner:
        home = owner.submit(owner.get("/"), "main form", login=EMAIL, password=PASSWORD)
        pages = [owner.get(link["href"]) for link in html(home).select("nav a[href^='/']")]
    everything = " ".join(map(text, pages))
    for stored in ["Bug fixer: go back to version 2", "Triager", "TOKEN", "restored a backup"]:
        assert stored in everything


@pytest.mark.processes
def test_a_later_release_migrates_a_backup_and_makes_one_that_this_refuses(site, tmp_path):
    empty = site()
    settings = {"DJANGO_SETTINGS_MODULE": "tests.backup.next_release.settings"}
    later = Site(empty.directory, **empty.shared, **settings)
    later.run("restore", CURRENT)
    later.run("backup", tmp_path / "later.zip")
    assert rows_in(tmp_path / "later.zip")["next_release_note"] == {1: {"id": 1, "workspace_id": 1}}

    refusal = site().refusal("restore", tmp_path / "later.zip")
    assert "lacks, next_release.0001_initial" in refusal
    assert "A newer release has migrated" in empty.refusal("backup", tmp_path / "older.zip")
