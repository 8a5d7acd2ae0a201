"""`python -m governor.runner.everyday.bridge CLIENT [FOLDER]`: one JSON-RPC message a line."""

import os
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

from capabilities.mcps import wire
from capabilities.mcps.wire import Json, RpcError
from governor.runner.everyday.bridge.relaying import Bridge
from governor.runner.everyday.bridge.whereabouts import Locator
from governor.runner.everyday.home import machine_folder

_writing = threading.Lock()


def send(message: Json) -> None:
    line = wire.encode({"jsonrpc": "2.0", **message}) + b"\n"
    with _writing, suppress(OSError):  # The client has gone, and so our input ends too.
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


def main(client: str, folder: str = "") -> None:
    locator = Locator(Path(folder or machine_folder()), client, Path.cwd())
    with closing(Bridge(locator, send)) as bridge:
        for line in filter(bytes.strip, sys.stdin.buffer):
            try:
                bridge.take(line)
            except RpcError as error:
                send({"id": None, "error": error.as_json()})


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Threads that still wait for the gateway may hold the lock of standard output.
