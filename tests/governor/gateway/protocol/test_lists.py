"""Paging, and telling connected clients when a list changes."""

import pytest

from capabilities.mcps.services import server_disable, tool_update
from capabilities.tools import Kind
from governor.runs.lifecycle.ending import run_cancel
from profiles.services.editing import profile_update
from tests.support.cast import make_profile
from tests.support.library import Library
from tests.support.mcp import STATELESS_VERSION, Notices, RawClient
from tests.support.sdk_server import HANDSHAKE, STATELESS, SdkServer
from tests.support.server import eventually

TOOLS, PROMPTS, RESOURCES = (
    f"notifications/{kind}/list_changed" for kind in ("tools", "prompts", "resources")
)


def test_1200_tools_are_paged_without_loss_while_the_list_changes(server, add, start_run, owner):
    peer, names = SdkServer(STATELESS), [f"tool_{number:04}" for number in range(1200)]
    for name in names:
        peer.tools[name] = {"name": name, "inputSchema": {"type": "object"}}, None
    add(peer)
    token, expected = start_run().token, [f"library__{name}" for name in names]

    for number, version in enumerate(["2025-11-25", STATELESS_VERSION]):
        client = RawClient(server, token, version)
        pages = [client.request("tools/list")["result"]]
        tool_update(owner, "library", names[number], {"enabled": False})
        while cursor := pages[-1].get("nextCursor"):
            pages.append(client.request("tools/list", cursor=cursor)["result"])
        listed = [tool["name"] for page in pages for tool in page["tools"]]
        assert len(pages) > 1
        assert [name for name in listed if name.startswith("library")] == expected[number:]


@pytest.mark.parametrize("mode", ["legacy"])
def test_resources_are_paged(add, join, start_run):
    addresses = []
    for name, era in [("letters", HANDSHAKE), ("notes", STATELESS)]:
        peer = SdkServer(era)
        for number in range(550):
            peer.resource(f"{name}://{number:03}", lambda: {"text": "Dear reader"})
        addresses += add(peer, name).resources
    agent = join(start_run("letters.*", "notes.*"))
    first, second = agent.pages("resources")
    assert [each.uri for each in first + second] == addresses
    assert agent.read(addresses[-1]).text == "Dear reader"


@pytest.mark.parametrize("version", ["2025-11-25", STATELESS_VERSION])
def test_a_client_is_told_of_changes_to_its_own_lists_and_of_no_others(
    server, add, start_run, owner, version
):
    add(Library(HANDSHAKE))
    add(Library(HANDSHAKE), "other")
    launched = start_run()
    profile = launched.run.profile
    client = RawClient(server, launched.token, version)
    with client.changes() as messages:
        tool_update(owner, "library", "find", {"enabled": False})
        assert next(messages)["method"] == TOOLS

        make_profile(owner, "Another")
        tool_update(owner, "other", "find", {"enabled": False})
        profile_update(owner, profile, {"description": "Lends books."})
        start_run()
        tool_update(owner, "library", "review", {"enabled": False}, Kind.PROMPT)
        assert next(messages)["method"] == PROMPTS

        server_disable(owner, "library")
        assert {next(messages)["method"] for _ in range(2)} == {TOOLS, RESOURCES}

        run_cancel(owner, launched.run.pk)
        assert [message for message in messages if "method" in message] == []


def test_a_server_that_announces_a_change_has_its_tool_held_and_the_client_told(library, join):
    agent = join(message_handler=(heard := Notices()))
    with agent.following():
        eventually(lambda: agent.call("library__reword") and heard.of(TOOLS), pause=0.1)
    assert "library__find" not in agent.tools()
    assert heard.of(PROMPTS) == heard.of(RESOURCES) == []
