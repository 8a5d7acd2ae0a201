"""The real hook and the helper that it starts, as processes."""

import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from governor.machines.services import machine_connect
from governor.runner.dialects.claude import ClaudeDialect
from governor.runner.everyday.helper import control
from governor.runner.everyday.home import HOOK, Connection
from governor.runner.hooks import coverage, program
from governor.runner.hooks.helper import serving
from governor.runs.models import Run
from tests.support.laptops import Laptop
from tests.support.machines import FACTS
from tests.support.server import eventually
from tests.support.sessions import calls

pytestmark = pytest.mark.processes


@pytest.fixture
def laptop(server, member, tmp_path):
    with Laptop(tmp_path, server, None) as laptop:
        credential = machine_connect(member, key="laptop", **FACTS)[1]
        saved = Connection(server, credential, ["claude"], environment=laptop.environment)
        saved.save(laptop.folder)
        yield laptop


def read(laptop, path, conversation="one", number=0):
    return {
        "hook_event_name": "PreToolUse",
        "session_id": conversation,
        "cwd": str(laptop.checkout),
        "tool_name": "Read",
        "tool_input": {"file_path": str(path)},
        "tool_use_id": str(number),
    }


def verdict(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {}).get("permissionDecision")


def pid_of(laptop):
    return control.status(laptop.folder, laptop.checkout)["pid"]


def managed(laptop, payload, *arguments):
    command = [sys.executable, "-I", "-m", program.__name__, "--managed", "claude", *arguments]
    return laptop.run(*command, stdin=json.dumps(payload))


def test_one_helper_starts_under_a_race_and_again_after_whatever_ends_it(laptop):
    def hook(number, path="README.md"):
        payload = read(laptop, path, number=number)
        return verdict(laptop.hook("claude", payload, HTTP_PROXY="http://127.0.0.1:1", ODD="1"))

    with ThreadPoolExecutor() as pool:  # Each returns, so the helper holds no hook's pipes.
        assert list(pool.map(hook, range(4))) == [None] * 4
    first = pid_of(laptop)
    assert b"ODD" not in Path(f"/proc/{first}/environ").read_bytes()
    assert Path(f"/proc/{first}/cwd").resolve() == Path("/")
    assert {file.stat().st_mode & 0o077 for file in [laptop.folder, *laptop.folder.iterdir()]} == {
        0
    }

    # As after a reboot: it is gone, and a stranger has its port.
    assert hook(4, laptop.folder / program.CONNECTION) == "deny"
    os.kill(first, signal.SIGKILL)
    address = laptop.folder / program.ADDRESS
    with socket.create_server(("127.0.0.1", 0)) as stranger, ThreadPoolExecutor() as pool:
        address.write_text(f"{stranger.getsockname()[1]} password countersign")
        answered = pool.submit(hook, 5, ".env")
        with stranger.accept()[0] as connection:
            stranger.close()
            connection.sendall(b"{}")
            heard = connection.makefile("rb").read()
        assert answered.result() == "deny"
    assert b".env" not in heard

    second = pid_of(laptop)
    Connection.load(laptop.folder).save(laptop.folder)
    with (laptop.folder / HOOK).open("a") as copy:
        copy.write("# An older release's\n")
    assert hook(6) is None
    assert len({first, second, pid_of(laptop)}) == 3
    assert (laptop.folder / HOOK).read_text() == Path(program.__file__).read_text()
    assert (Run.objects.count(), len(calls())) == (1, 7)


def test_a_machine_that_cannot_check_refuses_and_says_what_to_do(laptop):
    (laptop.folder / program.CONNECTION).write_text("{")
    done = laptop.hook("claude", read(laptop, "README.md"))
    assert (done.returncode, done.stdout) == (2, "")
    assert program.LOG in done.stderr
    assert "damaged" in (laptop.folder / program.LOG).read_text()

    (laptop.folder / program.CONNECTION).unlink()
    done = managed(laptop, read(laptop, "README.md"), "https://agents.example.com")
    assert done.returncode == 2
    assert "`agentsettings login https://agents.example.com`, then `agentsettings co" in done.stderr


def test_only_what_a_launcher_itself_was_given_is_left_to_it(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(coverage, "WAIT_SECONDS", 0.1)

    def plainly(payload, address):
        return verdict(laptop.hook("claude", payload, **{program.LAUNCHER_VARIABLE: str(address)}))

    covering, own = coverage.Coverage("claude", ClaudeDialect()), read(laptop, ".env", "launched")
    with serving(lambda *_: {}, tmp_path, covering) as hook:
        laptop.run(*hook.arguments, stdin=json.dumps(own))
        assert plainly(own, hook.address_file) is None
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "launched", "cwd": "/"}
        assert plainly(prompt, hook.address_file) is None
        assert not (laptop.folder / program.ADDRESS).exists()

        assert plainly(read(laptop, ".env", "started by its agent"), hook.address_file) == "deny"
        assert plainly(read(laptop, ".env", "launched", number=1), hook.address_file) == "deny"
    assert plainly(own, hook.address_file) == "deny"
    assert plainly(own, "1") == "deny"
    assert verdict(managed(laptop, read(laptop, ".env", number=2))) == "deny"
    eventually(lambda: len(calls()) == 5)
