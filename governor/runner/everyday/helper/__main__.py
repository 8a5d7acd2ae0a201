"""`python -m governor.runner.everyday.helper FOLDER`, which the hook starts when it finds none."""

import logging
import os
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from governor.runner.everyday.helper.control import take_lock
from governor.runner.hooks import program

MAX_LOG_BYTES = 1024 * 1024
UPKEEP_SECONDS = 3


def main(folder: Path) -> None:
    os.umask(0o077)
    try:
        lock = take_lock(folder, 0.2)
    except TimeoutError:  # Another helper has it.
        return
    from logging.handlers import RotatingFileHandler  # Only the winner loads more than it must.

    log = RotatingFileHandler(folder / program.LOG, "a", MAX_LOG_BYTES, 1, "utf-8", delay=True)
    logging.basicConfig(handlers=[log], format="%(asctime)s %(message)s")
    try:
        with closing(lock):
            serve(folder)
    except Exception:
        logging.exception("The helper failed.")
        (folder / program.STARTING).unlink(missing_ok=True)
        raise
    from governor.runner.hooks.helper import finish_answering

    finish_answering()  # A call may be waiting for its approval.


def serve(folder: Path) -> None:
    """Returns when the package is upgraded, or the connection changes or is forgotten."""
    watched = [Path(__file__), folder / program.CONNECTION]
    as_it_started, retiring = _stamps(watched), threading.Event()

    from governor.runner.everyday.home import Connection, copy_hook

    if (connection := Connection.load(folder)) is None:
        return
    os.environ.update(connection.environment, AGENTSETTINGS_HOME=str(folder.parent))

    from governor.runner.everyday.helper.answers import Helper
    from governor.runner.hooks.helper import KeepAlive, listening

    def will_answer(words: list[str]) -> bool:
        if _stamps(watched) != as_it_started:
            retiring.set()
        return words == ["stop"] or not retiring.is_set()

    def handle(words: list[str], payload: dict[str, Any], keep_alive: KeepAlive) -> Any:
        if words == ["stop"]:
            os._exit(0)  # All that matters is on disk. Calls that are waiting are refused.
        try:
            return helper.handle(words, payload, keep_alive)
        except ConnectionError:  # The hook has gone.
            raise
        except Exception:
            logging.exception("A hook got no answer.")
            raise

    copy_hook(folder)
    helper = Helper(folder, connection)
    with helper.uplink, listening(handle, will_answer) as address:
        (folder / program.ADDRESS).write_text(address)
        (folder / program.STARTING).unlink(missing_ok=True)
        while will_answer([]):
            helper.look_after()
            retiring.wait(UPKEEP_SECONDS)


def _stamps(files: list[Path]) -> list[tuple[int, int]] | None:
    with suppress(OSError):
        return [(found.st_ino, found.st_mtime_ns) for found in map(Path.stat, files)]
    return None


if __name__ == "__main__":
    main(Path(sys.argv[1]))
