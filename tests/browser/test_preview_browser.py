"""Visual verify's Chromium, on a page that tries every way to two listeners beside its server."""

import os
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route, Router

from governor.runner.agents.base import Job
from governor.runner.isolation import find_sandbox
from governor.runner.screenshots import _reaching_only, browser_for
from tests.support.server import serving

pytestmark = pytest.mark.browser

TRY_EVERY_WAY = """async ([tcp, udp]) => {
  const loads = url => fetch(url, {mode: "no-cors", signal: AbortSignal.timeout(5000)})
    .then(() => url, () => null);
  const peer = new RTCPeerConnection({iceServers: [
    {urls: `stun:127.0.0.1:${udp}`},
    {urls: `turn:127.0.0.1:${tcp}?transport=tcp`, username: "made", credential: "up"},
  ]});
  const gathered = new Promise(done => {
    peer.onicecandidate = event => event.candidate || done();
    setTimeout(done, 3000);
  });
  peer.createDataChannel("data");
  await peer.setLocalDescription();
  new WebSocket(`ws://127.0.0.1:${tcp}`);
  const others = ["/away", `http://127.0.0.1:${tcp}`, `http://localhost:${tcp}`];
  const loaded = await Promise.all(["/", ...others].map(loads));
  await gathered;
  return loaded.filter(Boolean);
}"""


@pytest.mark.parametrize("isolated", [False, True])
def test_it_reaches_only_the_served_address(tmp_path, monkeypatch, isolated):
    # WebRTC passes over loopback, where the listeners are, unless it is told not to.
    flags = "governor.runner.screenshots._reaching_only"
    monkeypatch.setattr(
        flags, lambda origin: [*_reaching_only(origin), "--allow-loopback-in-peer-connection"]
    )
    sandbox = find_sandbox() if isolated else None
    if isolated and not sandbox:
        pytest.skip("Bubblewrap cannot work here.")
    (scratch := tmp_path / "runs/1").mkdir(parents=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    job = Job({}, "", False, tmp_path, scratch, {}, environment)

    def visit(origin, ports):
        with browser_for(origin, job, sandbox) as browser:
            page = browser.new_page()
            page.goto(origin)
            return page.evaluate(TRY_EVERY_WAY, ports)

    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        ThreadPoolExecutor() as thread,  # This one may have the other tests' Playwright.
    ):
        udp.bind(("127.0.0.1", 0))
        ports = [listener.getsockname()[1] for listener in (tcp, udp)]
        away = RedirectResponse(f"http://127.0.0.1:{ports[0]}")
        with serving(
            Router([Route("/", HTMLResponse("<h1>Shop</h1>")), Route("/away", away)])
        ) as url:
            assert thread.submit(visit, url, ports).result() == ["/"]
        assert select.select([tcp, udp], [], [], 0)[0] == []
