import socket

import pytest

from capabilities.mcps.client import connection
from capabilities.mcps.client.targets import UpstreamError


@pytest.fixture(autouse=True)
def nothing_is_contacted(monkeypatch):
    """A made-up command is never started, and a made-up host never looked up."""

    def never_answers(server):
        raise UpstreamError("It did not answer.")

    def knows_no_host(*args, **options):
        raise socket.gaierror

    monkeypatch.setattr(connection, "discover", never_answers)
    monkeypatch.setattr(socket, "getaddrinfo", knows_no_host)
