"""What one release stored opens, whole, in every later one."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from agentsettings.backup import archive
from profiles.policy.starter import STARTER_RULES
from tests.backup.contents import SECRET
from tests.backup.lived_in import ORDINARY
from tests.backup.pin import CURRENT, CURRENT_DATA, PINNED, TOKEN_FILE
from tests.backup.rewrites import CREDENTIAL, expected_today, is_same, rows_today
from tests.backup.sites import Site
from tests.support.cast import PASSWORD
from tests.support.deployment import EMAIL
from tests.support.pages import html, text
from tests.support.visitor import visiting


def rows_in(path):
    """By table, then by the first column."""
    tables = {}
    with archive.opening(path) as (file, manifest):
        for name, table in manifest.tables.items():
            rows = {}
            for values in archive.read_rows(file, name):
                row = rows[values[0]] = dict(zip(table.columns, values, strict=True))
                if row.get("ciphertext"):
                    plain = Fernet(manifest.key).decrypt(row["ciphertext"])
                    row["ciphertext"] = plain.decode(errors="backslashreplace")
            tables[name] = rows
    return tables


def rows_of(home):
    """As `rows_in`, straight from a data directory's database."""
    with closing(sqlite3.connect(home / "agentsettings.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            name: {row[0]: dict(row) for row in database.execute(f"SELECT * FROM {name}")}
            for [name] in names
            if name not in {"cache", "sqlite_sequence"}
        }


def test_this_release_is_pinned():
    assert CURRENT_DATA.exists()
    [secret] = rows_in(CURRENT)["capabilities_secret"].values()
    assert secret["ciphertext"] == SECRET


def assert_no_value_is_lost(release, pinned, today):
    lost = []
    for table, rows in pinned.items():
        now = rows_today(table, today)
        for key, row in rows.items():
            assert key in now, table
            lost += [
                (table, key, column, now[key][column], value)
                for column, value in expected_today(release, table, row).items()
                if not is_same(now[key][column], value)
            ]
    assert not lost, "\n".join(map(str, lost))


def assert_each_workspace_has_the_starter_rules(tables):
    held = {(row["workspace_id"], row["name"]) for row in tables["profiles_storedrule"].values()}
    assert held >= {(pk, r.name) for pk in tables["workspaces_workspace"] for r in STARTER_RULES}


def pages_reached(visitor, start):
    """The text of one page of each kind that links lead to. Every one must open."""
    waiting, seen = [start], {}
    while waiting:
        path = waiting.pop()
        if (kind := re.sub(r"\d+|(?<==)[^&]{12,}", "*", path)) not in seen:
            page = visitor.get(path)
            is_page = page.headers["Content-Type"].startswith("text/html")
            seen[kind] = text(page) if is_page else ""
            if is_page:
                waiting += [link["href"] for link in html(page).select(f"a[href^='{start}']")]
    return " ".join(seen.values())


@pytest.mark.processes
@pytest.mark.parametrize("pinned", sorted(PINNED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_pinned_data_directory_opens_whole(pinned, site, serve):
    target = site("sqlite")
    shutil.unpack_archive(pinned, target.directory, filter="data")
    before = rows_of(target.directory / "home")
    assert [table for table, rows in before.items() if not rows] == []

    target.manage("migrate")
    after = rows_of(target.directory / "home")
    assert_no_value_is_lost(pinned.name.removesuffix(".tar.xz"), before, after)
    assert_each_workspace_has_the_starter_rules(after)
    assert [table for table, rows in after.items() if CREDENTIAL.search(str(rows))] == []

    server = serve(target)
    token = (target.directory / TOKEN_FILE).read_text().strip()
    server.api.headers["Authorization"] = f"Bearer {token}"
    assert server.api.get("/workspace").json()["autonomy_level"] == "supervised"
    assert ORDINARY in server.api.get("/audit", params={"outcome": "failed"}).text
    with visiting(server.url) as owner:
        owner.submit(owner.get("/"), "main form", login=EMAIL, password=PASSWORD)
        everything = pages_reached(owner, "/w/acme/") + pages_reached(
            owner, "/w/example-simulated/"
        )
    for stored in ["Bug fixer: go back to version 2", "WAREHOUSE", "rack-1", "invited@example.com"]:
        assert stored in everything


@pytest.mark.processes
@pytest.mark.parametrize("pinned", sorted(PINNED.glob("*.zip")), ids=lambda path: path.stem)
def test_a_pinned_backup_opens_whole(pinned, site, serve, tmp_path):
    target = site("sqlite")  # PostgreSQL would respell the JSON.
    target.run("restore", pinned, "--keep-pending")
    target.run("backup", tmp_path / "today.zip")
    today = rows_in(tmp_path / "today.zip")
    assert_no_value_is_lost(pinned.stem, rows_in(pinned), today)
    assert_each_workspace_has_the_starter_rules(today)

    with visiting(serve(target).url) as owner:
        home = owner.submit(owner.get("/"), "main form", login=EMAIL, password=PASSWORD)
        entries = [owner.get(link["href"]) for link in html(home).select(".sidebar nav a")]
        tabs = [
            link["href"] for page in entries for link in html(page).select(".tabs a[href^='/']")
        ]
        pages = entries + [owner.get(path) for path in tabs]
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
