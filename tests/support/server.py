import secrets
import socket
import threading
import time
from contextlib import contextmanager, suppress

import uvicorn

from agentsettings.asgi import create_application
from agentsettings.web.limits import BoundedHeadProtocol


@contextmanager
def serving(application=None, port=0):
    """Serves an ASGI application, ours by default, from a thread. Yields its address."""
    config = uvicorn.Config(
        application or create_application(),
        http=BoundedHeadProtocol,
        log_config=None,
        timeout_graceful_shutdown=0.1,
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()
    assert not server.lifespan.shutdown_failed


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def lasting_port():
    """Below those that the system hands out, so that it stays free while its server restarts."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(condition, seconds=30, pause=0.02):
    """The condition's first true value. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(pause)
    return value
