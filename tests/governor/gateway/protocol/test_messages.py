"""Each revision on the wire, and messages that no real client would send."""

import json

import pytest

from agentsettings.workspaces.models import AuditEvent
from tests.support.library import HOURS, INSTRUCTIONS, Library
from tests.support.mcp import STATELESS_VERSION, RawClient
from tests.support.sdk_server import HANDSHAKE

HANDSHAKE_VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
BAD_PARAMS = [
    ("tools/call", {}),
    ("tools/call", {"name": 7}),
    ("tools/call", {"name": "library__borrow", "arguments": [1]}),
    ("tools/call", {"name": "library__lend"}),
    ("tools/list", {"cursor": {"a": 1}}),
    ("prompts/get", {"name": None}),
    ("prompts/get", {"name": "library__review", "arguments": "Emma"}),
    ("resources/read", {}),
    ("resources/read", {"uri": [HOURS]}),
    ("completion/complete", {}),
    ("completion/complete", {"ref": "library__review"}),
    ("completion/complete", {"ref": {"type": "ref/prompt", "name": []}}),
    ("completion/complete", {"ref": {"type": "ref/resource", "uri": 7}}),
    ("completion/complete", {"ref": {"type": ["ref/tool"]}}),
]
BAD_PARAMS_BY_VERSION = {
    "2025-11-25": [
        ("initialize", {}),
        ("logging/setLevel", {"level": "loud"}),
        ("logging/setLevel", {"level": []}),
        ("resources/subscribe", {}),
        ("resources/unsubscribe", {"uri": 7}),
        ("tools/list", {"_meta": "all"}),
    ],
    STATELESS_VERSION: [
        ("subscriptions/listen", {"notifications": []}),
        ("subscriptions/listen", {"notifications": {"resourceSubscriptions": HOURS}}),
        ("tools/call", {"name": "library__borrow", "requestState": 7}),
        ("tools/call", {"name": "library__borrow", "requestState": "made up"}),
    ],
}


def test_each_handshake_revision_is_served_in_its_own_words(server, library, start_run):
    token = start_run().token
    for version in HANDSHAKE_VERSIONS:
        client = RawClient(server, token, version)
        assert client.greeting["protocolVersion"] == version
        assert INSTRUCTIONS in client.greeting["instructions"]
        assert client.request("ping")["result"] == {}

        hours = {"uri": HOURS, "text": "Ely opens at nine"}
        assert client.request("resources/read", uri=HOURS)["result"] == {"contents": [hours]}
        prompt = client.request("prompts/get", name="library__review", arguments={"title": "Emma"})
        assert prompt["result"].keys() == {"messages"}

        progress = {"progressToken": version}
        with client.exchange("tools/call", name="library__shelve", _meta=progress) as messages:
            *notices, response = messages
        assert [n["params"].get("progressToken") for n in notices].count(version) == 3
        assert response["result"].keys() <= {"content", "isError"}


def test_a_revision_that_is_not_served_is_met_with_one_that_is(server, start_run):
    client = RawClient(server, start_run().token, "2025-11-25")
    greeting = client.request("initialize", protocolVersion="2023-01-01", capabilities={})
    assert greeting["result"]["protocolVersion"] == "2025-11-25"

    client.headers["MCP-Protocol-Version"] = "2023-01-01"
    assert client.send(PING).status_code == 400


def test_a_request_gets_its_own_id_back(server, start_run):
    client = RawClient(server, start_run().token, "2025-11-25")
    for request_id in (0, -1, 2**53, "", "0", "ü\0\ud800"):
        assert client.request("ping", request_id=request_id)["id"] == request_id


@pytest.mark.parametrize("version", ["2025-11-25", STATELESS_VERSION])
def test_what_is_not_a_message_is_refused(server, start_run, version):
    client = RawClient(server, start_run().token, version)
    not_json = [b"", b"{", b"\xff\xfe", b"{} {}"]
    not_messages = [
        7,
        None,
        [],
        {},
        PING | {"jsonrpc": "1.0"},
        PING | {"method": 7},
        *(PING | {"id": request_id} for request_id in (None, True, 1.5, {}, [])),
    ]
    bodies = dict.fromkeys(not_json, -32700)
    bodies |= {json.dumps(each).encode(): -32600 for each in not_messages}
    for body, code in bodies.items():
        reply = client.send(body)
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, code), body


@pytest.mark.parametrize("version", ["2025-11-25", STATELESS_VERSION])
def test_bad_parameters_are_refused_and_reach_no_server(server, add, start_run, version):
    library, client = add(Library(HANDSHAKE)), RawClient(server, start_run().token, version)
    for method, params in BAD_PARAMS + BAD_PARAMS_BY_VERSION[version]:
        response = client.request(method, request_id="mine", **params)
        # A stateless request's name is also in a header, where only text can match it.
        codes = {-32602, -32020} if version == STATELESS_VERSION else {-32602}
        assert response["id"] == "mine"
        assert response.get("error", {}).get("code") in codes, (method, params, response)
    assert client.request("books/burn")["error"]["code"] == -32601
    assert library.requests == []
    assert not AuditEvent.objects.filter(action="tool.called").exclude(outcome="denied").exists()


def test_stray_notifications_and_answers_change_nothing(server, add, start_run):
    library, client = add(Library(HANDSHAKE)), RawClient(server, start_run().token, "2025-11-25")
    client.notify("tools/call", name="library__borrow")
    client.notify("notifications/unheard_of")
    for params in ({}, {"requestId": {"a": "\0"}}, {"requestId": 99, "reason": [None]}):
        client.notify("notifications/cancelled", **params)
    client.answer({"id": "unasked"}, {"action": "accept"})
    client.answer({"id": 3}, "yes")

    assert client.request("ping")["result"] == {}
    assert library.requests == []


def test_text_that_a_database_cannot_hold_still_reaches_the_server(server, add, start_run):
    add(Library(HANDSHAKE))
    client = RawClient(server, start_run().token, "2025-11-25")
    [content] = client.request("resources/read", uri="library://books/a\0b")["result"]["contents"]
    assert content["text"] == "Ely's copy of a\0b"
    assert client.request("prompts/get", name="a\0\ud800")["error"]["code"] == -32602
