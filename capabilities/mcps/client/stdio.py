"""Running a server as a child process."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from agentsettings.common.processes import tethered
from agentsettings.common.sandbox import NEEDS_SANDBOX, lacks_required_sandbox, sandboxed
from capabilities.mcps import wire
from capabilities.mcps.client.channel import Channel, CutOff, Failure
from capabilities.mcps.client.framing import MAX_MESSAGE_BYTES, Lines
from capabilities.mcps.client.targets import Target
from capabilities.mcps.placeholders import for_this_machine
from capabilities.mcps.wire import Json
from capabilities.models import Health

INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
# What npx, uvx and Python keep in the shared home. Without it, they would download at every start.
LAUNCHERS_FILES = {
    "npm_config_cache": ".npm",
    "npm_config_userconfig": ".npmrc",
    "UV_CACHE_DIR": ".cache/uv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "XDG_CONFIG_DIRS": ".config",
    "PYTHONUSERBASE": ".local",
}
STDIN, STDOUT, STDERR = 0, 1, 2
STDERR_BYTES = 64 * 1024
GRACE_SECONDS = 2


class Child(Channel, asyncio.SubprocessProtocol):
    def __init__(self, target: Target, on_notice: Callable[[str, Json], None]) -> None:
        super().__init__(target, on_notice)
        self._process: asyncio.SubprocessTransport | None = None
        self._lines, self._stderr = Lines(), b""
        self._gone = asyncio.Event()
        self._surroundings = ExitStack()

    async def open(self) -> None:
        """The child inherits only HOME, PATH and the like."""
        # A value that starts with "()" is a shell function.
        env = {k: v for k in INHERITED if not (v := os.environ.get(k, "()")).startswith("()")}
        try:
            line, directory, home = self._surroundings.enter_context(_command_for(self.target))
            env |= home | self.target.config.get("env", {})
            self._process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *tethered(line), env=env, cwd=directory, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise Failure(f"failed: {error}.") from None

    async def send(self, message: Json) -> None:
        stdin = self._stdin()
        if not self.is_open or stdin is None or stdin.is_closing():
            self.is_open = False
            raise CutOff(f"failed: it has exited. {self.last_words()}", may_have_acted=False)
        if stdin.get_write_buffer_size() > MAX_MESSAGE_BYTES:
            raise Failure("has stopped reading its requests.", may_have_acted=False)
        stdin.write(wire.encode(message) + b"\n")

    async def close(self) -> None:
        self.end(CutOff("was disconnected."))
        await self.tasks.finish(0)
        try:
            if stdin := self._stdin():
                stdin.close()
            for next_step in (signal.SIGTERM, signal.SIGKILL, None) if self._process else ():
                with suppress(TimeoutError):
                    async with asyncio.timeout(GRACE_SECONDS):
                        await self._gone.wait()
                if next_step and not self._gone.is_set():
                    self._signal(next_step)
        finally:
            if self._process:
                self._process.close()
            self._surroundings.close()

    def last_words(self) -> str:
        # Redacted before it is cut, or the cut could leave half a secret.
        said = self.target.redact(self._stderr.decode(errors="replace"))
        return " ".join(said[-4000:].split())[-400:]

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == STDERR:
            self._stderr = (self._stderr + data)[-STDERR_BYTES:]
            return
        for line in self._lines.feed(data):
            self.receive(line)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == STDOUT:
            self.pipe_data_received(STDOUT, b"\n")
            self._wind_up()

    def process_exited(self) -> None:
        self._signal(signal.SIGKILL)  # Whatever it left behind.
        self._wind_up()

    def connection_lost(self, exc: Exception | None) -> None:
        """It has exited, and all that it wrote has been read."""
        self._gone.set()
        self._give_up()

    def _wind_up(self) -> None:
        """Its calls end once its last words are read, or soon if something holds its pipes open."""
        if self.is_open:
            self.is_open = False
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._give_up)

    def _give_up(self) -> None:
        self.end(CutOff(f"failed: it exited. {self.last_words()}"))

    def _stdin(self) -> asyncio.WriteTransport | None:
        pipe = self._process and self._process.get_pipe_transport(STDIN)
        return cast(asyncio.WriteTransport | None, pipe)

    def _signal(self, number: signal.Signals) -> None:
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), number)


@contextmanager
def _command_for(target: Target) -> Iterator[tuple[list[str], Path, dict[str, str]]]:
    """The command line in its sandbox, where to start it, and any variables that move its home.

    By default, it starts in an empty directory.
    """
    if not target.host_trusted:
        raise Failure("runs on this host. Someone with the host trust permission must connect it.")
    if lacks_required_sandbox():
        raise Failure(NEEDS_SANDBOX)
    command, env = target.config["command"], target.config.get("env", {})
    if os.sep not in command and not shutil.which(command, path=env.get("PATH")):
        raise Failure(f"needs {command}, which is not installed.", Health.MISSING_LAUNCHER)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        config = for_this_machine(target.config, checkout=Path(scratch))
        line, directory = [command, *config["args"]], Path(config.get("cwd", scratch))
        if target.beside_agent:
            directory = _empty_checkout(Path(scratch))
        with sandboxed(line, scratch=Path(scratch), start_in=directory) as line:
            yield line, directory, _own_home(Path(scratch)) if target.person_id else {}


def _own_home(scratch: Path) -> dict[str, str]:
    """Many servers keep a token or a cache in their home, where the next person's would find it."""
    (home := scratch / ".home").mkdir()
    shared = {name: str(Path.home() / path) for name, path in LAUNCHERS_FILES.items()}
    return shared | {"HOME": str(home), "TMPDIR": str(home)}


def _empty_checkout(directory: Path) -> Path:
    """An empty Git repository, since a Git server will not list its tools outside one."""
    for folder in ("objects", "refs"):
        (directory / ".git" / folder).mkdir(parents=True)
    (directory / ".git/HEAD").write_text("ref: refs/heads/main\n")
    return directory
