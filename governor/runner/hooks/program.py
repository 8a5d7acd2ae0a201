"""The hook: `python -I -S program.py ...`, with the CLI's payload as its input.

    ADDRESS_FILE SECONDS     in a launched run, whose launcher is the helper
    --user CLIENT FOLDER     in a person's own settings, on a connected machine
    --managed CLIENT [URL]   in the settings that an admin enforces

It starts for every call, so it imports only what is built into Python: `socket` alone would add a
third to its time. Whatever goes wrong, it exits with 2 and a reason, which every CLI takes for a
refusal. A CLI lets the call through after its own timeout, so the hook gives up sooner.
"""

# `pathlib` is slow to import.
# ruff: noqa: PTH100, PTH108, PTH110, PTH111, PTH118, PTH123, PTH204

import _socket
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

# What a CLI is told to wait, which is longer than any approval takes.
TIMEOUT_SECONDS = 24 * 60 * 60
DEADLINE_SECONDS = TIMEOUT_SECONDS - 60
# The helper sends a blank line now and then while a person is being asked.
SILENCE_SECONDS = 150
GREETING_SECONDS = 5
STARTING_SECONDS, TURN_SECONDS = 25, 2
# Holds the launcher's address file, in a launched run and in whatever its agent starts.
LAUNCHER_VARIABLE = "AGENTSETTINGS_LAUNCHER"
RESIDENT = "governor.runner.everyday.helper"
FOLDER, CONNECTION, ADDRESS = "machine", "connection.json", "address"
LOG, STARTING = "helper.log", "helper.starting"
FAILED = "The hook of Agent Settings failed."
HOW_TO_CONNECT = (
    "This machine is not connected. Run `agentsettings login {}`, then `agentsettings connect`."
)
# What the clients say in these, their payloads leave out.
CLIENTS_VARIABLES = (
    *("CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CONFIG_DIR"),
    *("CLAUDE_PROJECT_DIR", "CODEX_HOME", "QWEN_HOME", "QWEN_PROJECT_DIR", "HOME", "USERPROFILE"),
    *("COPILOT_HOME", "COPILOT_LOADER_PID", "XDG_CONFIG_HOME", "APPDATA"),
)


class Absent(ConnectionError):
    """No helper is at that address, and nothing has been told to whoever is."""


class NotConnected(OSError):
    pass


def ask(address_file: str, words: list[str], payload: bytes, seconds: float) -> bytes:
    deadline, helper = time.monotonic() + seconds, _socket.socket()
    try:
        countersign = _greet(helper, address_file, [str(len(payload)), *words])
        helper.settimeout(min(seconds, SILENCE_SECONDS))
        helper.sendall(payload)
        parts = []
        while part := helper.recv(1 << 16):
            parts.append(part)
            helper.settimeout(max(0.001, min(deadline - time.monotonic(), SILENCE_SECONDS)))
    finally:
        helper.close()
    if not (reply := b"".join(parts)).endswith(countersign):  # So the answer is whole.
        raise ConnectionError("its helper gave no answer")
    return reply.removesuffix(countersign).strip()


def _greet(helper: _socket.socket, address_file: str, words: list[str]) -> bytes:
    """A stranger may have taken a dead helper's port, but would not know the countersign."""
    try:
        with open(address_file, "rb") as file:
            port, password, countersign = file.read(200).split()
        helper.settimeout(GREETING_SECONDS)
        helper.connect(("127.0.0.1", int(port)))
        line = "\0".join(words).encode(errors="replace").replace(b"\n", b" ")
        helper.sendall(b"%s\0%s\n" % (password, line))
        if helper.recv(len(countersign)) == countersign:
            return countersign
    except (OSError, OverflowError, ValueError):
        pass
    raise Absent("its helper is not running")


def ask_resident(folder: str, words: list[str], payload: bytes, seconds: float) -> bytes:
    """Starts the helper if need be. Should several start, all but one end at once."""
    deadline, started = time.monotonic() + STARTING_SECONDS, None
    while True:
        try:
            return ask(f"{folder}/{ADDRESS}", words, payload, seconds)
        except Absent:
            if (started and started.poll()) or time.monotonic() > deadline:
                raise Absent(f"its helper did not start. See {folder}/{LOG}") from None
        if not (started and started.returncode is None) and _is_our_turn(folder):
            started = _start_resident(folder)
        time.sleep(0.01)


def _is_our_turn(folder: str) -> bool:
    """Hooks come several at a time, and a helper for each would slow the one that wins."""
    import os

    if not os.path.exists(f"{folder}/{CONNECTION}"):
        raise NotConnected
    mark = f"{folder}/{STARTING}"
    try:
        if os.path.exists(mark) and abs(time.time() - os.path.getmtime(mark)) > TURN_SECONDS:
            os.unlink(mark)
        os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o600))
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def _start_resident(folder: str) -> "Popen[bytes]":
    """It outlives the client, so it gets none of its pipes, its directory or its variables."""
    import os
    import subprocess

    needed = ("HOME", "APPDATA", "SYSTEMROOT")  # For Python to start, and to find its packages.
    return subprocess.Popen(
        [sys.executable, "-E", "-P", "-X", "utf8", "-m", RESIDENT, folder],
        cwd=os.path.abspath(os.sep),
        env={name: os.environ[name] for name in needed if name in os.environ},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def usual_folder() -> str:
    """In the data directory, which `platformdirs` would be slow to name."""
    import os

    if not (data := os.environ.get("AGENTSETTINGS_HOME")):
        parent = {
            "darwin": "~/Library/Application Support",
            "win32": os.environ.get("LOCALAPPDATA", "~/AppData/Local") + "/agentsettings",
        }.get(sys.platform, "~/.local/share")
        chosen = "" if sys.platform == "win32" else os.environ.get("XDG_DATA_HOME")
        data = f"{chosen or parent}/agentsettings"
    return os.path.join(os.path.abspath(os.path.expanduser(data)), FOLDER)


def _is_left_to_launcher(address_file: str, client: str, payload: bytes) -> bool:
    """Only the launcher's own word counts, because anyone can set or inherit its variable."""
    try:
        return bool(ask(address_file, ["covers", client], payload, STARTING_SECONDS))
    except OSError:
        return False


def _answer_when_connected(payload: bytes, source: str, client: str, *arguments: str) -> bytes:
    import os

    launcher = os.environ.get(LAUNCHER_VARIABLE)
    if launcher and _is_left_to_launcher(launcher, client, payload):
        return b""
    rest = list(arguments)
    folder = rest.pop(0) if source == "--user" else usual_folder()
    url = rest.pop(0) if rest and "://" in rest[0] else ""
    variables = [f"{name}={os.environ[name]}" for name in CLIENTS_VARIABLES if name in os.environ]
    words = ["hook", source[2:], client, url, str(os.getppid()), " ".join(rest), *variables]
    try:
        return ask_resident(folder, words, payload, DEADLINE_SECONDS)
    except NotConnected:
        raise NotConnected(HOW_TO_CONNECT.format(url or "URL")) from None


def main() -> int:
    try:
        payload = sys.stdin.buffer.read()
        if sys.argv[1].startswith("--"):
            reply = _answer_when_connected(payload, *sys.argv[1:])
        else:
            reply = ask(sys.argv[1], [], payload, float(sys.argv[2]))
        sys.stdout.buffer.write(reply)
        sys.stdout.buffer.flush()
    except BaseException as error:
        why = str(error) or type(error).__name__
        sys.stderr.write(f"Refused, because Agent Settings could not check this: {why}\n")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
