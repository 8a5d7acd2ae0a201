"""The cached inventory is never out of date, and is made again only when it must be."""

import tracemalloc
from collections import OrderedDict

import pytest
from django.db import transaction

from agentsettings.workspaces.models import Workspace
from capabilities import inventory
from capabilities.inventory import inventory_of, tools_of
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.pinning import record_discovery
from capabilities.mcps.services import server_save, server_update, tool_update
from capabilities.models import McpServer, ServerTool
from capabilities.tools import Kind, Tier
from tests.support.cast import launch, make_profile
from tests.support.upstreams import tool

OFFERING = Offering([tool("find", read_only=True)])


def connected(actor, name, offering=OFFERING):
    server = server_save(actor, name=name, config={"command": "never-run"}, enabled=True)
    record_discovery(server, offering)
    return server


@pytest.fixture
def wiki(owner):
    return connected(owner, "wiki")


def upstream_tools(workspace):
    return [(t.name, t.tier, t.beside_agent) for t in tools_of(workspace) if t.server_id]


def as_ops(wiki):
    record = wiki.tools.get()
    record.tier = "ops"
    return record


def the_server(wiki):
    return McpServer.objects.filter(pk=wiki.pk)


FIND, AS_OPS = ("wiki.find", "read", False), [("wiki.find", "ops", False)]
WRITES = {
    "save": (lambda wiki: as_ops(wiki).save(), AS_OPS),
    "save some": (lambda wiki: as_ops(wiki).save(update_fields=["tier"]), AS_OPS),
    "update": (lambda wiki: wiki.tools.update(tier="ops"), AS_OPS),
    "bulk update": (lambda wiki: ServerTool.objects.bulk_update([as_ops(wiki)], ["tier"]), AS_OPS),
    "bulk create": (
        lambda wiki: ServerTool.objects.bulk_create(
            [ServerTool(server=wiki, name="a", tier="ops")]
        ),
        [("wiki.a", "ops", False), FIND],
    ),
    "withdraw": (lambda wiki: record_discovery(wiki, Offering()), []),
    "delete": (lambda wiki: wiki.tools.all().delete(), []),
    "disable": (lambda wiki: the_server(wiki).update(enabled=False), []),
    "move": (lambda wiki: the_server(wiki).update(beside_agent=True), [(*FIND[:2], True)]),
    "delete the server": (lambda wiki: the_server(wiki).delete(), []),
    "delete the workspace": (
        lambda wiki: Workspace.objects.filter(pk=wiki.workspace_id).delete(),
        [],
    ),
}


@pytest.mark.parametrize(("write", "expected"), WRITES.values(), ids=WRITES)
def test_any_write_shows_at_once_and_goes_with_its_rollback(workspace, wiki, write, expected):
    assert upstream_tools(workspace) == [FIND]
    with transaction.atomic():
        write(wiki)
        assert upstream_tools(workspace) == expected
        transaction.set_rollback(True)
    assert upstream_tools(workspace) == [FIND]


def test_a_write_after_a_rollback_is_not_taken_for_the_one_that_was_undone(owner, wiki):
    with transaction.atomic():
        tool_update(owner, "wiki", "find", {"tier": "ops"})
        inventory_of(owner.workspace)
        transaction.set_rollback(True)
    tool_update(owner, "wiki", "find", {"tier": "deploy"})
    assert inventory_of(owner.workspace).find("wiki.find").tier is Tier.DEPLOY


def test_other_changes_keep_the_inventory_for_one_query(owner, wiki, django_assert_num_queries):
    before = inventory_of(owner.workspace)
    launch(owner, make_profile(owner))
    server_update(owner, "wiki", label="Our wiki")
    record_discovery(wiki, OFFERING)
    with django_assert_num_queries(1):
        assert inventory_of(owner.workspace) is before


def test_only_the_server_that_changed_is_read_again(owner, wiki):
    connected(owner, "shop")
    before = inventory_of(owner.workspace)
    tool_update(owner, "shop", "find", {"enabled": False})
    after = inventory_of(owner.workspace)
    assert after.find("shop.find").unavailable
    assert after.find("wiki__find") is before.find("wiki.find")


@pytest.mark.parametrize("limit", ["MAX_CACHED_WORKSPACES", "MAX_CACHED_BYTES"])
def test_the_longest_unused_workspace_makes_room(owner, outsider, wiki, monkeypatch, limit):
    monkeypatch.setattr(inventory, "_cache", OrderedDict())
    monkeypatch.setattr(inventory, limit, 1)
    ours, theirs = inventory_of(owner.workspace), inventory_of(outsider.workspace)
    assert (ours.find("wiki.find") is None, theirs.find("wiki.find") is None) == (False, True)
    assert inventory_of(outsider.workspace) is theirs
    assert inventory_of(owner.workspace) is not ours


def test_definitions_take_little_more_memory_than_their_text(owner):
    properties = {
        f"field_{n}": {"type": "string", "description": f"Number {n}."} for n in range(16)
    }
    tools = [{"name": f"t{n}", "inputSchema": {"properties": properties}} for n in range(200)]
    inventory_of(owner.workspace)
    connected(owner, "wiki", Offering(tools))
    tracemalloc.start()
    try:
        found = inventory_of(owner.workspace)
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used < 2.5 * len(str(tools))
    assert found.find("wiki.t7", Kind.TOOL).definition == {
        "inputSchema": {"properties": properties}
    }
