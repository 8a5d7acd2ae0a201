"""Resources, prompts, completion and instructions are ruled as calls are."""

import pytest
from django.db.models import F
from mcp.shared.exceptions import MCPError
from mcp_types import PromptReference, ResourceTemplateReference

from agentsettings.workspaces.models import AuditEvent
from governor.gateway.models import Charge, ReadWindow
from tests.support.library import BOOKS, HOURS, INSTRUCTIONS, Library
from tests.support.mcp import RawClient
from tests.support.sdk_server import HANDSHAKE, STATELESS

TITLE = {"name": "title", "value": "Em"}
REQUESTS = [
    ("library.resources", lambda agent: agent.read(HOURS)),
    ("library.resources", lambda agent: agent.read("library://books/Emma")),
    (
        "library.resources",
        lambda agent: agent.complete(ResourceTemplateReference(uri=BOOKS), TITLE),
    ),
    ("library.prompts/review", lambda agent: agent.get_prompt("library__review", {"title": "A"})),
    (
        "library.prompts/review",
        lambda agent: agent.complete(PromptReference(name="library__review"), TITLE),
    ),
]


@pytest.fixture
def library(add):
    return add(Library(STATELESS))


def audited():
    rows = AuditEvent.objects.filter(action="tool.called").order_by("pk")
    return list(rows.values_list("target", "outcome"))


def asked_of(library):
    return [method for method, _ in library.requests if method != "subscriptions/listen"]


def test_a_grant_of_one_tool_brings_no_resource_or_prompt(library, join, start_run):
    agent = join(start_run("library.find"))
    for kind in ("prompts", "resources", "resource_templates"):
        assert agent.listed(kind) == []
    for _, request in REQUESTS:
        with pytest.raises(MCPError, match="not granted"):
            request(agent)
    assert asked_of(library) == []
    assert audited() == [(target, "denied") for target, _ in REQUESTS]


def test_a_run_without_the_server_sees_no_instructions(library, join, start_run):
    assert INSTRUCTIONS not in (join(start_run("supacloud.*")).client.instructions or "")


@pytest.mark.parametrize(("mode", "grant"), [("legacy", "library.*"), ("auto", "supacloud.read.*")])
def test_each_is_granted_as_a_read_and_audited(library, join, start_run, grant):
    agent = join(start_run(grant))
    for _, request in REQUESTS:
        request(agent)
    assert INSTRUCTIONS in agent.client.instructions
    assert audited() == [(target, "allowed") for target, _ in REQUESTS]
    assert AuditEvent.objects.filter(detail__icontains="books/Emma").count() == 1
    assert not Charge.objects.exists()


@pytest.mark.parametrize("mode", ["auto"])
def test_each_spends_the_read_budget(library, join, settings):
    agent = join()
    agent.result("library__history")
    ReadWindow.objects.update(minute=F("minute") + 10)  # So that no new minute begins meanwhile.
    settings.READS_PER_MINUTE = 1 + len(REQUESTS)
    for _, request in REQUESTS:
        request(agent)
    library.requests.clear()

    for _, request in REQUESTS:
        with pytest.raises(MCPError, match="a minute"):
            request(agent)
    assert "a minute" in agent.refusal("library__history")
    assert asked_of(library) == []


def test_subscribing_needs_the_grant(server, add, start_run):
    library, token = add(Library(HANDSHAKE)), start_run("library.find").token
    refused = RawClient(server, token, "2025-11-25").request("resources/subscribe", uri=HOURS)
    assert "not granted" in refused["error"]["message"]

    client, wanted = RawClient(server, token, "2026-07-28"), {"resourceSubscriptions": [HOURS]}
    with client.exchange("subscriptions/listen", notifications=wanted) as messages:
        assert next(messages)["params"]["notifications"] == {}
    assert (library.requests, audited()) == ([], [("library.resources", "denied")] * 2)
