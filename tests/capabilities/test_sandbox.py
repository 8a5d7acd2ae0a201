"""What the scripts and stdio servers that the server starts can see."""

import asyncio
import os
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest

from agentsettings.common import sandbox
from agentsettings.common.errors import Refusal
from agentsettings.common.sandbox import has_sandbox, sandboxed
from capabilities.mcps.client.targets import NotSent
from capabilities.models import Script
from capabilities.scripts.execution import execute
from tests.support.pages import text
from tests.support.upstreams import STDIO, add_server

isolating = pytest.mark.skipif(not has_sandbox(), reason="Bubblewrap cannot work here.")


@pytest.fixture
def data(settings, tmp_path):
    (data := tmp_path / "data").mkdir()
    (data / "secret.key").write_text("made-up key")
    settings.HOME = data
    return data


def printed_by(body):
    return asyncio.run(execute(Script(body=body, timeout_seconds=60), {})).stdout


@isolating
def test_a_script_sees_other_files_but_not_the_servers_data_or_process(data, tmp_path):
    (tmp_path / "mounted").write_text("made-up linked key")
    (data / "encryption.key").symlink_to(tmp_path / "mounted")
    (tmp_path / "notes").write_text("Notes.\n")
    body = f"""
        cd {tmp_path}
        cat data/* mounted notes
        ls /proc/{os.getpid()}/environ
        echo Written. > written
    """
    assert printed_by(body) == "Notes.\n"
    assert (tmp_path / "written").read_text() == "Written.\n"


@isolating
def test_a_write_to_the_data_directory_fails_rather_than_vanishes(data):
    assert printed_by(f"echo lost > {data}/notes || echo refused") == "refused\n"


@isolating
def test_a_user_gets_their_own_copies_of_what_the_ssh_config_includes(data, tmp_path, monkeypatch):
    (tmp_path / "ssh_config").write_text("Include parts/*.conf\n")
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/site.conf").write_text(f"  include {tmp_path}/policy\n")
    (policy := tmp_path / "policy").write_text("Compression yes\n")
    policy.chmod(0o644)
    monkeypatch.setattr(sandbox, "SSH_CONFIG", tmp_path / "ssh_config")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert printed_by(f"cat {policy}; stat -c %a {policy}") == "Compression yes\n600\n"


@isolating
def test_a_stdio_server_cannot_read_the_data_directory(data, owner, tmp_path):
    (tmp_path / "notes").write_text("Notes.")
    start = shlex.join([STDIO["command"], *STDIO["args"]])
    line = f"cat data/secret.key notes > seen; exec {start}"
    add_server(owner, {"command": "sh", "args": ["-c", line], "cwd": str(tmp_path)})
    assert (tmp_path / "seen").read_text() == "Notes."


@isolating
def test_a_database_elsewhere_is_hidden_with_the_log_that_it_writes_later(
    data, settings, tmp_path, monkeypatch
):
    def write(statement):
        connection = sqlite3.connect(file, isolation_level=None)
        connection.executescript(f"PRAGMA journal_mode=WAL; {statement}")
        return closing(connection)

    file = tmp_path / "agents.db"
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(file)}
    monkeypatch.setitem(settings.DATABASES, "default", database)
    with write("CREATE TABLE earlier (a)"):
        pass
    look = ["sh", "-c", "echo up; read _; ls agents*; cat agents*"]
    with sandboxed(look, scratch=data, start_in=tmp_path) as command:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert child.stdout.readline() == b"up\n"
        with write("CREATE TABLE later (a)"):
            seen, _ = child.communicate(b"\n")
    assert seen.split() == [b"agents.db", b"agents.db-shm", b"agents.db-wal"]


@isolating
def test_a_home_in_the_data_directory_has_a_stand_in_that_lasts(data, monkeypatch):
    monkeypatch.setenv("HOME", str(data))
    printed_by(f"echo Downloaded. > {data}/cache")
    assert printed_by(f"cat {data}/*") == "Downloaded.\n"


@isolating
def test_pages_say_when_there_is_no_sandbox_and_scripts_still_run(pages, monkeypatch):
    def warnings():
        shown = [pages.get("scripts"), pages.get("mcp", "git"), pages.get("mcp", "context7")]
        return ["can read the database" in text(page) for page in shown]

    assert warnings() == [False, False, False]
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: None)
    assert warnings() == [True, True, False]
    assert printed_by("echo Hello.") == "Hello.\n"


def test_nothing_starts_without_a_sandbox_that_is_required(
    owner, pages, settings, monkeypatch, tmp_path
):
    settings.REQUIRE_SANDBOX = True
    monkeypatch.setattr(sandbox, "_bubblewrap", lambda: None)
    with pytest.raises(Refusal, match="may run only in a sandbox"):
        printed_by(f"touch {tmp_path}/started")
    with pytest.raises(NotSent, match="may run only in a sandbox"):
        add_server(owner, {"command": "touch", "args": [f"{tmp_path}/started"]})
    assert not (tmp_path / "started").exists()
    assert "may run only in a sandbox" in text(pages.get("mcp", "hub"))
    assert "a script is refused" in text(pages.get("scripts"))
