"""A client's next message may reach any node, whichever of them holds its call."""

import pytest

from tests.support.deployment import Deployment, deployment
from tests.support.library import HOURS, NAME, Library
from tests.support.mcp import STATELESS_VERSION, RawClient, answering
from tests.support.sdk_server import HANDSHAKE
from tests.support.server import eventually

pytestmark = pytest.mark.processes

ADA = {"action": "accept", "content": {"name": "Ada"}}
BORROW = {"name": "library__borrow", "arguments": {"questions": [NAME, NAME]}}


@pytest.fixture(scope="module")
def served():
    library = Library(HANDSHAKE)
    with library.over_http() as config:
        yield library, config


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, served):
    directory = tmp_path_factory.mktemp("nodes")
    with deployment(directory) as first:
        shared = {k: v for k, v in first.environment.items() if k != "AGENTSETTINGS_HOME"}
        second = Deployment(directory, 1, shared)
        with second.api, second:
            first.post("/mcps", name="library", config=served[1])
            yield first, second


@pytest.fixture
def library(served):
    served[0].events.clear()
    return served[0]


def one_client_at_each(nodes, version):
    token = nodes[0].launch(capability_allowlist=["library.*"])
    here, there = (RawClient(node.url, token, version, {"elicitation": {}}) for node in nodes)
    there.headers = here.headers
    return here, there


def test_an_answer_reaches_the_node_that_asked(nodes, library):
    here, there = one_client_at_each(nodes, "2025-11-25")
    with here.exchange("tools/call", **BORROW) as messages:
        for _ in range(2):
            there.answer(next(messages), ADA)
        assert next(messages)["result"]["structuredContent"] == {"answers": [ADA, ADA]}


def test_a_repeat_with_the_answer_takes_over_the_call_at_any_node(nodes, library):
    here, there = one_client_at_each(nodes, STATELESS_VERSION)
    reply = here.request("tools/call", **BORROW)
    for client in (there, here):
        reply = client.request("tools/call", **BORROW, **answering(reply, ADA))
    assert reply["result"]["structuredContent"] == {"answers": [ADA, ADA]}
    assert library.events == ["lent"]


def test_a_cancellation_reaches_the_node_that_makes_the_call(nodes, library):
    here, there = one_client_at_each(nodes, "2025-11-25")
    with here.unread("tools/call", request_id=7, name="library__wait"):
        eventually(lambda: library.events)
        there.notify("notifications/cancelled", requestId=7)
        eventually(lambda: library.events == ["waiting", "cancelled"])


def test_a_log_level_holds_at_every_node(nodes, library):
    here, there = one_client_at_each(nodes, "2025-11-25")
    there.request("logging/setLevel", level="error")
    with here.exchange("tools/call", name="library__shelve") as messages:
        assert [each["params"]["data"] for each in messages if "method" in each] == ["error line"]


def test_an_update_reaches_the_node_that_holds_the_stream(nodes, library):
    here, there = one_client_at_each(nodes, "2025-11-25")
    with here.changes() as messages:
        there.request("resources/subscribe", uri=HOURS)
        there.request("tools/call", name="library__change_hours")
        assert next(messages)["params"] == {"uri": HOURS}
