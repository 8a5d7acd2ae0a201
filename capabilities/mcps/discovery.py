"""Asking a server what it offers, for a page or the API. A hung one must hold up nobody else."""

import threading
from concurrent.futures import Future

from agentsettings.web.connections import stepping_aside
from capabilities.mcps.client import connection
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.client.targets import Target
from capabilities.mcps.resolving import target_of
from capabilities.models import McpServer

_under_way: list[tuple[Target, Future[Offering]]] = []
_lock = threading.Lock()


def offering_of(server: McpServer, person_id: int) -> Offering:
    """Raises `UpstreamError`. Those who ask while it is being asked share the one answer."""
    target = target_of(server, person_id)
    with _lock:
        answer = next((answer for asked, answer in _under_way if asked == target), None)
        is_first = answer is None
        if answer is None:
            answer = Future()
            _under_way.append((target, answer))
    with stepping_aside():
        if is_first:
            try:
                answer.set_result(connection.discover(target))
            except BaseException as error:  # Whatever it is, the others must not wait for ever.
                answer.set_exception(error)
            finally:
                with _lock:
                    _under_way.remove((target, answer))
        return answer.result()
