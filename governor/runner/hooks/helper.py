"""The resident helper: a server on loopback that answers the hook."""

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
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from governor.runner.hooks import program

# What a CLI is told to wait, which is longer than any approval takes. The hook gives up sooner.
TIMEOUT_SECONDS = 24 * 60 * 60
DEADLINE_SECONDS = TIMEOUT_SECONDS - 60
MAX_PAYLOAD_BYTES = 64 * 1024 * 1024
READING_SECONDS = 30

KeepAlive = Callable[[], None]
"""Tells the hook to go on waiting. It raises an `OSError` once the hook has gone."""
Respond = Callable[[dict[str, Any], KeepAlive], dict[str, Any]]
"""From a CLI's payload to what its hook should print."""


@dataclass(frozen=True)
class Hook:
    """How a CLI starts the hook. As it stands it has no helper, and so refuses every call."""

    folder: Path = Path(os.devnull)
    """Holds a copy of the program, and the helper's address."""
    port: int = 0
    heard: threading.Event = field(default_factory=threading.Event)
    """Set once the CLI has run it."""

    @property
    def arguments(self) -> list[str]:
        own = [self.folder / "program.py", self.folder / "address", DEADLINE_SECONDS]
        return [os.path.realpath(sys.executable), "-I", "-S", *map(str, own)]

    @property
    def command(self) -> str:
        """For a shell. It refuses even if Python cannot start, or is killed."""
        refuse = "{ echo 'The hook of Agent Settings failed.' >&2; exit 2; }"
        return f"{shlex.join(self.arguments)} || {refuse}"

    @property
    def files(self) -> tuple[Path, ...]:
        """All that a sandbox must show for the hook to start."""
        python, library = Path(self.arguments[0]), Path(os.__file__).parent
        shared = sorted(library.parent.glob("libpython*"))
        return (self.folder, python, library, *shared)


@contextmanager
def serving(respond: Respond, parent: Path) -> Iterator[Hook]:
    """Answers each hook in a thread of its own. The hook's folder is made in `parent`."""
    password, countersign = secrets.token_hex(16).encode(), secrets.token_hex(16).encode()
    closing = threading.Event()

    def answer(connection: socket.socket) -> None:
        # After any fault the hook gets no countersign, and so refuses.
        with connection, suppress(Exception):
            payload = _payload_from(connection, password)
            hook.heard.set()
            reply = respond(payload, lambda: connection.sendall(b"\n"))
            connection.sendall((json.dumps(reply).encode() if reply else b"") + countersign)

    def accept_until_closing() -> None:
        while not closing.is_set():
            with suppress(OSError):
                threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory(prefix="hook-", dir=parent) as folder,
    ):
        hook = Hook(Path(folder), listener.getsockname()[1])
        shutil.copyfile(program.__file__, hook.folder / "program.py")
        (hook.folder / "address").write_bytes(b"%d %s %s" % (hook.port, password, countersign))
        (acceptor := threading.Thread(target=accept_until_closing, daemon=True)).start()
        try:
            yield hook
        finally:
            closing.set()
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", hook.port)).close()  # It ends `accept`.
                acceptor.join()


def _payload_from(connection: socket.socket, password: bytes) -> dict[str, Any]:
    connection.settimeout(READING_SECONDS)
    with connection.makefile("rb") as stream:
        given, length = stream.readline(100).split()
        if not hmac.compare_digest(given, password) or not 0 < int(length) <= MAX_PAYLOAD_BYTES:
            raise ValueError("This is not from our hook, or is too large.")
        return dict(json.loads(stream.read(int(length))))
