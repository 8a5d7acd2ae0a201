"""A test runs for each era of client (`mode`) and of server (`era`), unless it names its own."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from governor.gateway.transport import mailbox
from tests.support.cast import launch, make_profile
from tests.support.library import Library
from tests.support.mcp import connected
from tests.support.sdk_server import ERAS
from tests.support.upstreams import add_server


@pytest.fixture(autouse=True)
def quick_mail(monkeypatch):
    monkeypatch.setattr(mailbox, "POLL_SECONDS", 0.03)


@pytest.fixture(params=["legacy", "auto"], ids=["old_client", "new_client"])
def mode(request):
    return request.param


@pytest.fixture(params=ERAS, ids=["old_server", "new_server"])
def era(request):
    return request.param


@pytest.fixture(scope="module")
def meanwhile():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


@pytest.fixture
def add(server, owner, meanwhile):
    """Serves a server over HTTP, and adds it under a name."""

    def added(peer, name="library"):
        add_server(owner, servers.enter_context(peer.over_http()), name)
        return peer

    servers = ExitStack()
    yield added
    meanwhile(servers.close)  # Waiting for uvicorn to stop would take as long as the test.


@pytest.fixture
def library(add, era):
    return add(Library(era))


@pytest.fixture
def start_run(owner, member):
    def started(*grants, **values):
        allowlist = list(grants or ["library.*"])
        return launch(member, make_profile(owner, capability_allowlist=allowlist, **values))

    return started


@pytest.fixture
def join(server, add, start_run, mode):
    """Connects the SDK's client, with these options, to a run that has the library by default."""
    with ExitStack() as clients:

        def joined(launched=None, **options):
            token = (launched or start_run()).token
            return clients.enter_context(connected(server, token, mode, **options))

        yield joined
