import socket
from urllib.parse import urlsplit

import httpx2
import pytest

from agentsettings.workspaces.models import Scope
from tests.support.api import Api

MB = 1024 * 1024


def reply_to(server, head):
    """The start of the reply to a request that is never finished."""
    with socket.create_connection(("127.0.0.1", urlsplit(server).port), timeout=30) as connection:
        connection.sendall(head.encode())
        with connection.makefile("rb") as reply:
            return reply.readline().decode()


@pytest.mark.parametrize(
    ("path", "kind", "size"),
    [
        ("/api/v1/profiles", "application/json", 2 * MB + 1),
        ("/accounts/login/", "multipart/form-data; boundary=x", 32 * MB + 1),
    ],
)
def test_a_body_declared_too_large_is_refused_before_it_is_sent(server, path, kind, size):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
    assert " 413 " in reply_to(server, f"{head}Content-Length: {size}\r\n\r\n")


def test_only_a_token_that_may_plan_or_apply_can_send_more(server, owner, member):
    def status(route, token, size):
        head = f"POST /api/v1/{route} HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        head += f"Authorization: Bearer {token}\r\nContent-Length: {size}\r\n"
        reply = reply_to(server, f"{head}Content-Type: multipart/form-data; boundary=x\r\n\r\n")
        return int(reply.split()[1])

    reader, admin = Api(owner, Scope.READ).token, Api(owner).token
    tokens = ["made-up", Api(member, Scope.READ).token, reader, admin]
    assert [status("plan", token, 96 * MB) for token in tokens] == [401, 403, 100, 100]
    assert [status("apply", token, 96 * MB) for token in tokens] == [401, 403, 403, 100]
    assert status("apply", admin, 96 * MB + 1) == status("import", admin, 32 * MB + 1) == 413


def test_bodies_and_headers_are_cut_off_at_their_limits(server):
    with httpx2.Client(
        base_url=f"{server}/api/v1", verify=False, trust_env=False, timeout=60
    ) as client:
        streamed = client.post("/profiles", content=(b" " * MB for _ in range(3)))
        assert streamed.status_code == 413
        assert streamed.json()["detail"] == "That is too large to send: the limit is 2.0\xa0MB."
        for _ in range(3):  # On one connection, each request has the whole allowance.
            fits = client.post("/profiles", content=b" " * 2 * MB, headers={"X": "x" * 60_000})
            assert fits.status_code == 401
        long = client.get("/profiles", headers={"X": "x" * 66_000})
        assert (long.status_code, long.text) == (400, "The address and headers exceed 64 KB.")
