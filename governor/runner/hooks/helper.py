"""A helper: a server on loopback that answers the hook."""

import hmac
import json
import os
import secrets
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from governor.runner.hooks import program
from governor.runner.hooks.coverage import Coverage

TIMEOUT_SECONDS = program.TIMEOUT_SECONDS
MAX_PAYLOAD_BYTES = 64 * 1024 * 1024
MAX_GREETING_BYTES = 64 * 1024
READING_SECONDS = 30
ANSWERING = "answering"

KeepAlive = Callable[[], None]
"""Tells the hook to go on waiting. It raises an `OSError` once the hook has gone."""
Respond = Callable[[dict[str, Any], KeepAlive], dict[str, Any]]
"""From a CLI's payload to what its hook should print."""
Handle = Callable[[list[str], dict[str, Any], KeepAlive], Mapping[str, Any]]
"""As `Respond`, given first the words that say who asks."""


@dataclass(frozen=True)
class Hook:
    """How a CLI starts the hook. As it stands it has no helper, and so refuses every call."""

    folder: Path = Path(os.devnull)
    """Holds a copy of the program, and the helper's address."""
    port: int = 0
    heard: threading.Event = field(default_factory=threading.Event)
    """Set once the CLI has run it."""

    @property
    def address_file(self) -> Path:
        return self.folder / program.ADDRESS

    @property
    def arguments(self) -> list[str]:
        own = [self.folder / "program.py", self.address_file, program.DEADLINE_SECONDS]
        return [os.path.realpath(sys.executable), "-I", "-S", *map(str, own)]

    @property
    def command(self) -> str:
        """For a shell. It refuses even if Python cannot start, or is killed."""
        refuse = f"{{ echo '{program.FAILED}' >&2; exit 2; }}"
        return f"{shlex.join(self.arguments)} || {refuse}"

    @property
    def files(self) -> tuple[Path, ...]:
        """All that a sandbox must show for the hook to start."""
        python, library = Path(self.arguments[0]), Path(os.__file__).parent
        shared = sorted(library.parent.glob("libpython*"))
        return (self.folder, python, library, *shared)


@contextmanager
def serving(respond: Respond, parent: Path, coverage: Coverage | None = None) -> Iterator[Hook]:
    """A launched run's helper. The hook's folder is made in `parent`."""

    def handle(words: list[str], payload: dict[str, Any], keep_alive: KeepAlive) -> dict[str, Any]:
        if words:  # A connected machine's hook asks whether we have this payload too.
            return {"covered": True} if coverage and coverage.covers(words[1], payload) else {}
        if coverage:
            coverage.add(payload)
        hook.heard.set()
        return respond(payload, keep_alive)

    with (
        listening(handle) as address,
        tempfile.TemporaryDirectory(prefix="hook-", dir=parent) as folder,
    ):
        hook = Hook(Path(folder), int(address.split()[0]))
        shutil.copyfile(program.__file__, hook.folder / "program.py")
        hook.address_file.write_text(address)
        yield hook


@contextmanager
def listening(
    handle: Handle, will_answer: Callable[[list[str]], bool] = lambda _: True
) -> Iterator[str]:
    """Answers each hook in a thread of its own. Yields the text of the address file."""
    password, countersign = secrets.token_hex(16), secrets.token_hex(16)
    closing = threading.Event()

    def answer(connection: socket.socket) -> None:
        # After any fault the hook gets no closing countersign, and so refuses.
        with connection, connection.makefile("rb") as stream, suppress(Exception):
            connection.settimeout(READING_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            given, length, *words = stream.readline(MAX_GREETING_BYTES)[:-1].decode().split("\0")
            if not hmac.compare_digest(given, password) or not will_answer(words):
                return
            connection.sendall(countersign.encode())
            if not 0 < int(length) <= MAX_PAYLOAD_BYTES:
                return
            payload = dict(json.loads(stream.read(int(length))))
            reply = handle(words, payload, lambda: connection.sendall(b"\n"))
            connection.sendall(f"{json.dumps(reply) if reply else ''}{countersign}".encode())

    def accept_until_closing() -> None:
        while not closing.is_set():
            with suppress(OSError):
                connection = listener.accept()[0]
                threading.Thread(target=answer, args=[connection], name=ANSWERING).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Its threads are daemons too.
        (acceptor := threading.Thread(target=accept_until_closing, daemon=True)).start()
        try:
            yield f"{listener.getsockname()[1]} {password} {countersign}"
        finally:
            closing.set()
            with suppress(OSError):
                socket.create_connection(listener.getsockname()).close()  # It ends `accept`.
                acceptor.join()


def finish_answering() -> None:
    for thread in threading.enumerate():
        if thread.name == ANSWERING:
            thread.join()
