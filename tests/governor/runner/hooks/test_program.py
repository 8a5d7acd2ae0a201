"""The real hook program, its helper and the helper's client, with no CLI and no gateway."""

import json
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, Router

from agentsettings.common.home import data_directory
from governor.runner.hooks import gateway, helper, program
from governor.runner.hooks.helper import Hook, serving
from tests.support import server


def run(hook, payload="{}", *, seconds=30):
    command = [*hook.arguments[:-1], str(seconds)]
    return subprocess.run(command, input=payload, capture_output=True, text=True, env={})


def is_refusal(done):
    return (done.returncode, done.stdout) == (2, "") and "Refused" in done.stderr


def test_calls_are_answered_side_by_side(tmp_path):
    together = threading.Barrier(3, timeout=20)

    def respond(payload, keep_alive):
        keep_alive()
        together.wait()
        return payload

    payloads = [{}, {"text": "é\n "}, {"text": "x" * 2_000_000}]
    with serving(respond, tmp_path) as hook, ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda payload: run(hook, json.dumps(payload)), payloads))

    assert [each.returncode for each in done] == [0, 0, 0]
    assert [each.stdout for each in done] == ["", *map(json.dumps, payloads[1:])]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "payload", ["", "not JSON", "[1]", '{"fault": 1}', '{"big": "0123456789"}']
)
def test_any_fault_refuses(tmp_path, monkeypatch, payload):
    monkeypatch.setattr(helper, "MAX_PAYLOAD_BYTES", 20)
    with serving(lambda given, _: 1 / 0 if "fault" in given else {}, tmp_path) as hook:
        assert is_refusal(run(hook, payload))


def test_a_helper_that_has_gone_refuses_even_if_a_stranger_has_its_port(tmp_path):
    def agree():
        with stranger.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(b"{}")

    with serving(lambda *_: {}, tmp_path) as hook:
        address = hook.folder / "address"
        secrets = address.read_text().partition(" ")[2]
        with socket.create_server(("127.0.0.1", 0)) as stranger:
            address.write_text(f"{stranger.getsockname()[1]} {secrets}")
            threading.Thread(target=agree).start()
            assert is_refusal(run(hook))
        assert is_refusal(run(hook))


def test_the_helper_answers_only_those_with_its_password(tmp_path):
    with serving(lambda *_: {}, tmp_path) as hook:
        port, _, countersign = (hook.folder / "address").read_text().split()
        (hook.folder / "address").write_text(f"{port} guess {countersign}")
        assert is_refusal(run(hook))
    assert not hook.heard.is_set()


def test_the_hook_gives_up_at_its_deadline_and_the_helper_then_stops_waiting(tmp_path):
    gave_up = threading.Event()

    def wait_for_ever(payload, keep_alive):
        try:
            while not gave_up.wait(0.02):
                keep_alive()
        finally:
            gave_up.set()

    with serving(wait_for_ever, tmp_path) as hook:
        assert is_refusal(run(hook, seconds=0.2))
        assert gave_up.wait(20)
    assert float(hook.arguments[-1]) < helper.TIMEOUT_SECONDS


@pytest.mark.parametrize("code", ["raise SystemExit(1)", "import os; os.kill(os.getpid(), 9)"])
def test_the_command_refuses_where_a_cli_would_let_a_crash_through(tmp_path, code):
    (folder := tmp_path / "it's $here").mkdir()
    (folder / "program.py").write_text(code)

    done = subprocess.run(["sh", "-c", Hook(folder).command], capture_output=True, text=True)

    assert done.returncode == 2
    assert "The hook of Agent Settings failed." in done.stderr


def test_the_program_imports_nothing_that_is_written_in_python(tmp_path):
    def imported(*arguments):
        command = [hook.arguments[0], "-I", "-S", "-X", "importtime", *arguments]
        done = subprocess.run(command, input="{}", capture_output=True, text=True, check=True)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    with serving(lambda *_: {}, tmp_path) as hook:
        assert imported(*hook.arguments[3:]) - imported(os.devnull) <= {"_socket", "time"}


ALLOW = {"id": 1, "result": {"effect": "allow", "reason": "a\u2028b"}}


def held(*events):
    lines = [": waiting", *(f"data: {json.dumps(each, ensure_ascii=False)}" for each in events)]
    return StreamingResponse((f"{line}\n\n" for line in lines), media_type="text/event-stream")


@pytest.mark.parametrize(
    ("replies", "effect", "words"),
    [
        (lambda: [held({"method": "notifications/progress"}, ALLOW)], "allow", "a\u2028b"),
        (lambda: [Response(status_code=502), held(), JSONResponse(ALLOW)], "allow", "a"),
        (lambda: [held(), held(), held(), JSONResponse(ALLOW)], "allow", "a"),
        (lambda: [Response(status_code=502)] * 9, "deny", "cannot be reached"),
        (lambda: [Response(status_code=401)], "deny", "has ended"),
        (lambda: [JSONResponse({"error": {"message": "Too large."}}, 413)], "deny", "Too large."),
        (lambda: [JSONResponse({"result": {"effect": "yes", "reason": ""}})], "deny", "understood"),
        (lambda: [Response("<h1>Sign in</h1>")], "deny", "understood"),
    ],
)
def test_only_the_gateways_own_yes_allows(monkeypatch, replies, effect, words):
    monkeypatch.setattr(gateway, "PATIENCE_SECONDS", 0.1)
    waiting = iter(replies())
    site = Router([Route("/mcp", lambda _: next(waiting), methods=["POST"])])

    with server.serving(site) as url, closing(gateway.Gateway(f"{url}/mcp", "token")) as asked:
        answer = asked.judge({}, lambda: None)

    assert answer["effect"] == effect
    assert words in answer["reason"]


@pytest.mark.parametrize("variable", ["HOME", "XDG_DATA_HOME", "AGENTSETTINGS_HOME"])
def test_the_program_finds_the_data_directory_by_itself(tmp_path, monkeypatch, variable):
    for name in ("XDG_DATA_HOME", "AGENTSETTINGS_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, str(tmp_path))

    assert program.usual_folder() == str(data_directory() / program.FOLDER)
