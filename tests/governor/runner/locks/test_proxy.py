import asyncio
from base64 import b64encode

import pytest

from governor.runner.locks import proxy
from governor.runner.locks.proxy import Proxy, Stream
from tests.support.locks import deny, free_port, host_at, locks

LISTED = deny("listed", unless={"hosts": ["*.acme.example", "127.0.0.2"]})


def exchange(sent, rule=LISTED, needed=(), **environment):
    """All that the proxy replies."""
    answering = Proxy(locks(rule)["unreachable"], needed, environment, lambda line: None).answer

    async def answer(*ends):
        with Stream(*ends) as client:
            await answering(client)

    async def ask():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            ends = await asyncio.open_connection(*server.sockets[0].getsockname())
            with Stream(*ends) as stream:
                await stream.send(sent.encode())
                return (await stream.reader.read()).decode()

    return asyncio.run(asyncio.wait_for(ask(), 20))


def request(method, target, *headers):
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: rival.example", *headers, "\r\n"])


@pytest.fixture
def unconnected(monkeypatch):
    """Every name has one made-up address, and nothing is dialled."""

    async def resolve(host, port):
        return ["192.0.2.9"]

    async def dial(addresses, port):
        raise ConnectionRefusedError

    monkeypatch.setattr(proxy, "_resolve", resolve)
    monkeypatch.setattr(proxy, "_first_to_answer", dial)


@pytest.mark.parametrize(
    ("method", "target", "status"),
    [
        ("CONNECT", "DOCS.acme.example.:443", 502),
        ("CONNECT", "model.example:443", 502),
        ("CONNECT", "model.example:22", 403),
        ("CONNECT", "docs.acme.example.rival.example:443", 403),
        ("CONNECT", "docs.acme.example@rival.example:443", 403),
        ("CONNECT", "[::1]:443", 403),
        ("CONNECT", "rival.example%00.acme.example:443", 400),
        ("CONNECT", "docs.acme.example:99999", 400),
        ("GET", "http://rival.example/docs.acme.example", 403),
        ("GET", "http://rival.example\\@docs.acme.example/", 400),
        ("GET", "/", 400),
        ("GET", "http://docs.acme.example/" + "a" * 200_000, 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_only_a_listed_or_needed_host_is_dialled(unconnected, method, target, status):
    try:
        reply = exchange(request(method, target), needed=["https://model.example/v1"])
    except ConnectionResetError:  # It hung up on the rest of an endless request.
        reply = "HTTP/1.1 400"
    assert reply.startswith(f"HTTP/1.1 {status}")


def test_a_denied_address_is_denied_under_any_name(unconnected):
    reply = exchange(request("CONNECT", "alias.example:443"), deny(when={"hosts": ["192.0.2.*"]}))
    assert reply.endswith("from reaching 192.0.2.9.\n")


def test_one_request_is_passed_on_with_its_body_and_its_true_host():
    with host_at("127.0.0.2") as host:
        first = request("POST", f"{host.url}/a?b=c", "Content-Length: 4") + "body"
        assert exchange(first + request("GET", "http://rival.example/")).endswith("<127.0.0.2>")
    [(line, headers, body)] = host.requests
    assert (line, body) == ("POST /a?b=c HTTP/1.1", b"body")
    assert headers.get_all("Host") == [host.url.removeprefix("http://")]


def test_the_companys_proxy_gets_what_is_allowed_and_not_exempt(unconnected):
    with host_at("127.0.0.4") as company:
        address = company.url.replace("//", "//ci:p%40ss@")
        variables = {"HTTPS_PROXY": address, "http_proxy": address, "no_proxy": ".in.acme.example"}
        for target in ("docs.acme.example", "rival.example", "git.in.acme.example"):
            exchange(request("CONNECT", f"{target}:443"), **variables)
            exchange(request("GET", f"http://{target}/"), **variables)
    assert [line for line, _, _ in company.requests] == [
        "CONNECT docs.acme.example:443 HTTP/1.1",
        "GET http://docs.acme.example/ HTTP/1.1",
    ]
    logins = {headers["Proxy-Authorization"] for _, headers, _ in company.requests}
    assert logins == {f"Basic {b64encode(b'ci:p@ss').decode()}"}


def test_a_host_that_is_down_is_named():
    assert "Cannot reach 127.0.0.2" in exchange(request("CONNECT", f"127.0.0.2:{free_port()}"))
