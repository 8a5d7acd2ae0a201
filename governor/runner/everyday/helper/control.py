"""What other programs ask of the resident helper. All but `stop` start it if need be.

They raise an `OSError` if it cannot answer.
"""

import json
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict, cast

from governor.runner.hooks import program

ANSWER_SECONDS = 60
LOCK = "helper.lock"


class Status(TypedDict):
    pid: int
    is_revoked: bool
    suspension: str
    """If it is revoked only until its person signs in, the server's words for that."""
    trouble: str
    """Why the last check-in failed. Empty if it did not."""
    offline_seconds_left: float
    waiting_events: int
    refusal: str
    """This and the rest are for a session that would start in the directory now."""
    project: str | None
    """None if it would be left alone, or there is no policy yet."""
    profile: str | None


class McpCall(TypedDict):
    name: str
    arguments: dict[str, Any]


class Whose(TypedDict):
    token: str
    """The run's. Empty if there is no session, or the server does not have it yet."""
    directory: str
    """The checkout."""
    project: str | None
    """None if the directory is left alone, or there is no policy yet."""
    refusal: str


def status(folder: Path, directory: Path) -> Status:
    """It checks in first, and so delivers the events that are waiting. It starts no run."""
    return cast(Status, _ask(folder, "status", directory=str(directory)))


def whose(
    folder: Path, client: str, directory: str, call: McpCall | None = None, *, wake: bool = False
) -> Whose:
    """The session that a message to the gateway belongs to. It never starts one.

    That is the one whose hook has just seen the `call`, or else the client's latest in the
    directory. With a call or `wake`, it waits until the server will take the token.
    """
    asked = {"client": client, "directory": directory, "call": call, "wake": wake}
    return cast(Whose, _ask(folder, "whose", **asked))


def skill_folder(folder: Path, token: str, name: str) -> str:
    """Has a skill's files put on this machine for a session. Returns what to tell its agent."""
    return str(_ask(folder, "skill", token=token, name=name)["where"])


def stop(folder: Path) -> None:
    """Returns once it has ended. While the machine is connected, the next hook starts another."""
    deadline = time.monotonic() + program.STARTING_SECONDS
    while (folder / LOCK).exists():
        with suppress(OSError):  # It ends without a reply. One that is starting is asked again.
            program.ask(str(folder / program.ADDRESS), ["stop"], b"{}", ANSWER_SECONDS)
        try:
            return take_lock(folder, 0.2).close()
        except TimeoutError:
            if time.monotonic() > deadline:
                raise
    return None


def take_lock(folder: Path, seconds: float) -> sqlite3.Connection:
    """The helper holds it. SQLite's lock works on every system, and ends with its process."""
    lock = sqlite3.connect(folder / LOCK, timeout=seconds, isolation_level=None)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError:
        lock.close()
        raise TimeoutError("The helper is still running.") from None
    return lock


def _ask(folder: Path, topic: str, **asked: Any) -> Any:
    payload = json.dumps(asked).encode()
    return json.loads(program.ask_resident(str(folder), [topic], payload, ANSWER_SECONDS))
