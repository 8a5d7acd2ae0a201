"""Running a script as a child process."""

import asyncio
import json
import os
import signal
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentsettings.common.processes import tethered
from agentsettings.common.sandbox import sandboxed
from capabilities.models import Script

MAX_OUTPUT_BYTES = 64 * 1024
MAX_AT_ONCE = 8
DRAIN_SECONDS = 1
STDOUT, STDERR = 1, 2

_slots = asyncio.Semaphore(MAX_AT_ONCE)


@dataclass(frozen=True)
class Ending:
    exit_code: int | None
    """None if it ran out of time."""
    stdout: str
    stderr: str
    truncated: bool


async def execute(script: Script, arguments: dict[str, Any]) -> Ending:
    async with _slots:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            source, given, home = (Path(scratch, name) for name in ("script", "input", "home"))
            source.write_bytes(script.body.encode())
            given.write_bytes(json.dumps(arguments, ensure_ascii=False).encode() + b"\n")
            home.mkdir()
            command = [*_interpreter(script.body), str(source)]
            with sandboxed(command, scratch=Path(scratch), start_in=home) as command:
                return await _supervise(command, given, home, script.timeout_seconds)


def _interpreter(body: str) -> list[str]:
    """The command on the #! line. We run it ourselves, as the temporary folder may be noexec."""
    first_line = body.partition("\n")[0].strip()
    named = first_line[2:].split(maxsplit=1) if first_line.startswith("#!") else []
    return named or ["/bin/sh"]


async def _supervise(command: list[str], given: Path, home: Path, seconds: int) -> Ending:
    path = os.environ.get("PATH", os.defpath)
    environment = {"PATH": path, "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}
    with given.open("rb") as stdin:
        process, output = await asyncio.get_running_loop().subprocess_exec(
            _Output,
            *tethered(command),
            stdin=stdin,
            cwd=home,
            env=environment,
            start_new_session=True,
        )
    try:
        await asyncio.wait([output.exited], timeout=seconds)
        exit_code = process.get_returncode()
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.get_pid(), signal.SIGKILL)
        # A process that left the group could hold the pipes open for ever.
        await asyncio.wait([output.drained], timeout=DRAIN_SECONDS)
        process.close()
    return Ending(exit_code, output.text(STDOUT), output.text(STDERR), output.truncated)


class _Output(asyncio.SubprocessProtocol):
    """Keeps the start of each stream and discards the rest, so the script never blocks on it."""

    def __init__(self) -> None:
        self.exited, self.drained = asyncio.Future[None](), asyncio.Future[None]()
        self.truncated = False
        self._kept = {STDOUT: bytearray(), STDERR: bytearray()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = MAX_OUTPUT_BYTES - len(self._kept[fd])
        self._kept[fd] += data[:room]
        self.truncated |= len(data) > room

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def text(self, fd: int) -> str:
        return self._kept[fd].decode(errors="replace")
