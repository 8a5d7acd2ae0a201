"""The only way out of a sandbox that has a network namespace of its own.

On the sandbox's loopback, the runner answers on a few ports: the proxy's, and those of the services
on its own loopback that the run needs. A program that ignores the proxy reaches nothing else.
"""

import asyncio
import os
import socket
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from governor.runner.locks import porter
from governor.runner.locks.porter import LOOPBACK
from governor.runner.locks.proxy import OWN_MACHINE, Proxy, Stream, splice

# Above the ports that the kernel hands out, so that no service of the run has it.
PROXY_PORT = 61080
PROXY_VARIABLES = {
    **dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], f"http://{LOOPBACK}:{PROXY_PORT}"),
    "no_proxy": ",".join(OWN_MACHINE),
}
VARIABLES = {
    **PROXY_VARIABLES,
    **{name.upper(): value for name, value in PROXY_VARIABLES.items()},
    "NODE_USE_ENV_PROXY": "1",
}
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Door:
    command: tuple[str, ...]
    """Goes in front of the sandbox's command."""
    files: tuple[Path, ...]
    """What that command needs to see."""


@contextmanager
def door_to(proxy: Proxy, served: int | None = None) -> Iterator[Door]:
    """`served` is a port inside, which the runner's loopback gets once something listens on it."""
    # Not in TMPDIR, which other runs' sandboxes might see.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as door:
        door.bind(str(path := Path(folder, "door")))
        door.listen()
        door.setblocking(False)
        loop = asyncio.new_event_loop()
        keeper, closing = _Keeper(proxy, served), asyncio.Event()

        def keep() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(keeper.keep(door, closing))

        thread = threading.Thread(target=keep, daemon=True)
        thread.start()
        program = Path(porter.__file__).resolve()
        arguments = [path, ",".join(map(str, keeper.handlers)), served or ""]
        command = [os.path.realpath(sys.executable), "-I", "-S", program, *arguments]
        try:
            yield Door(tuple(map(str, command)), (program, path))
        finally:
            loop.call_soon_threadsafe(closing.set)
            thread.join()


Handler = Callable[[Stream], Awaitable[None]]


class _Keeper:
    """The porter's other half."""

    def __init__(self, proxy: Proxy, served: int | None) -> None:
        self.served = served
        self.handlers: dict[int, Handler] = {PROXY_PORT: proxy.answer} | {
            port: partial(_forward, host, port)
            for host, port in proxy.needed
            if host in OWN_MACHINE
        }
        self._tasks: set[asyncio.Task[None]] = set()
        self._servers = AsyncExitStack()

    async def keep(self, door: socket.socket, closing: asyncio.Event) -> None:
        async with self._servers:
            self._start(self._admit(door))
            await closing.wait()

    async def _admit(self, door: socket.socket) -> None:
        while True:
            inside, _ = await asyncio.get_running_loop().sock_accept(door)
            self._start(self._attend(inside))

    async def _attend(self, inside: socket.socket) -> None:
        with inside:
            listeners = await _sockets_from(inside, len(self.handlers))
            for listener, handler in zip(listeners, self.handlers.values(), strict=False):
                await self._listen(listener, handler)
            if self.served:
                await self._publish(inside, self.served)

    async def _publish(self, inside: socket.socket, port: int) -> None:
        turn = asyncio.Lock()

        async def connect() -> list[socket.socket]:
            async with turn:
                inside.send(b"?")
                return await _sockets_from(inside, 1)

        async def pass_in(client: Stream) -> None:
            for connection in await connect():
                await splice(client, Stream(*await asyncio.open_connection(sock=connection)))

        while not (trial := await connect()):
            await asyncio.sleep(POLL_SECONDS)
        trial[0].close()
        await self._listen(socket.create_server((LOOPBACK, port)), pass_in)
        await asyncio.Future()  # Until the door closes.

    async def _listen(self, listener: socket.socket, handler: Handler) -> None:
        async def handle(client: Stream) -> None:
            with client:
                await handler(client)

        server = await asyncio.start_server(
            lambda *ends: self._start(handle(Stream(*ends))), sock=listener
        )
        self._servers.callback(server.close)

    def _start(self, work: Awaitable[None]) -> None:
        async def quietly() -> None:
            with suppress(OSError):  # Either end may hang up at any time.
                await work

        self._tasks.add(task := asyncio.create_task(quietly()))
        task.add_done_callback(self._tasks.discard)


async def _forward(host: str, port: int, client: Stream) -> None:
    await splice(client, Stream(*await asyncio.open_connection(host, port)))


async def _sockets_from(inside: socket.socket, most: int) -> list[socket.socket]:
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(inside, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(inside)
    _, descriptors, _, _ = socket.recv_fds(inside, 1, most)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]
