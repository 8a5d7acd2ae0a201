"""Child processes that cannot outlive us."""

import multiprocessing
import os
import signal
import threading

# A watcher inside the child's process group ends the whole group once the child or we are gone,
# even if we were killed outright.
TETHER = """
(
    trap '' INT TERM
    while kill -0 $PPID && kill -0 $$; do sleep 1; done
    kill -9 0
) </dev/null >/dev/null 2>&1 &
exec "$@"
"""


def tethered(command: list[str]) -> list[str]:
    """Start the result in a new session. Otherwise the watcher would kill our process group."""
    return ["/bin/sh", "-c", TETHER, "tethered", *command]


def end_with_parent() -> None:
    """For a `multiprocessing` child. As an orphan it would keep the port from the next server."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], daemon=True).start()
