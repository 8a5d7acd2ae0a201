import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from agentsettings.asgi import create_application
from agentsettings.web.sizes import BoundedHeadProtocol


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


def eventually(condition, seconds=30):
    """The condition's first true value. The limit only stops a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.02)
    return value
