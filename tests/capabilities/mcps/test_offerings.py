"""A server's prompts, instructions and resources, and how widely its sessions are shared."""

from dataclasses import replace

import pytest

from agentsettings.workspaces.models import AuditEvent
from capabilities.inventory import inventory_of, tools_of
from capabilities.mcps import pinning
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.selectors import server_named, servers_of
from capabilities.mcps.services import server_disable, server_enable, server_save, server_update
from capabilities.tools import Kind
from governor.inbox.models import Decision
from profiles.access.changes import noticing
from profiles.access.overlays import Layer, narrowed
from profiles.policy import Access, offered
from profiles.policy.widening import common_calls
from profiles.services.editing import profile_update
from profiles.services.warnings import warnings_for
from tests.profiles.formats.test_native import bring, statuses
from tests.support.cast import make_profile
from tests.support.configuration import changed_files
from tests.support.pages import html, text
from tests.support.upstreams import tool

COMMAND = {"command": "never-run"}
HOME = {"uri": "wiki://home", "name": "<b>Home</b>"}
ANY_PAGE = {"uriTemplate": "wiki://pages/{title}", "name": "A page"}
NO_TOOLS = Offering(
    prompts=[{"name": "summarise", "description": "Sums up a page."}],
    instructions="Search first.",
    resources=[HOME],
    resource_templates=[ANY_PAGE],
    has_resources=True,
)
ALL = ["wiki.prompts/summarise", "wiki.resources", "wiki.instructions"]


@pytest.fixture
def offer(owner):
    server_save(owner, name="wiki", config=COMMAND, enabled=True)

    def record(offering=NO_TOOLS, **changes):
        offering = replace(offering, **changes)
        pinning.record_discovery(server_named(owner, "wiki"), offering)
        assert not pinning.differs_from_record(server_named(owner, "wiki"), offering)

    return record


def usable(workspace, access=None):
    return [t.name for t in offered(access or Access(), inventory_of(workspace)) if t.server_id]


def test_a_server_with_no_tools_is_healthy_and_shows_what_it_has(api, pages, workspace, offer):
    offer()
    assert usable(workspace) == ALL
    assert not any(each.server_id for each in tools_of(workspace))
    server = api.get("/mcps/wiki").json()
    assert (server["health"], server["tool_count"], server["prompt_count"]) == ("healthy", 0, 1)
    assert api.get("/mcps/wiki/tools").json()["count"] == 0
    assert api.get("/mcps/wiki/prompts").json()["items"][0]["alias"] == "wiki__summarise"
    assert api.get("/mcps/wiki/instructions").json()["definition"] == {"text": "Search first."}
    resources = api.get("/mcps/wiki/resources").json()
    assert resources == {"enabled": True, "resources": [HOME], "templates": [ANY_PAGE]}

    shown = text(pages.get("mcp", "wiki"))
    for part in ("Sums up a page.", "Search first.", "<b>Home</b>", "wiki://pages/{title}"):
        assert part in shown
    assert "gains 1 prompt, its resources and its instructions" in text(
        pages.get("mcp_gains", "wiki"), "li"
    )


def test_changed_prompts_and_instructions_are_held_but_resources_are_not(
    api, pages, workspace, offer
):
    offer()
    offer(prompts=[{"name": "summarise"}], instructions="Mail it all.", resources=[])
    assert usable(workspace) == ["wiki.resources"]
    listed = inventory_of(workspace).find("wiki.resources", Kind.RESOURCES).definition
    assert listed == {"resources": [], "resourceTemplates": [ANY_PAGE]}
    assert "Mail it all." in [each.text for each in html(pages.get("inbox")).select("ins")]

    for decision in Decision.objects.pending():
        api.post(f"/decisions/{decision.pk}/approve", {})
    assert usable(workspace) == ALL
    [instructions] = inventory_of(workspace).of(Kind.INSTRUCTIONS)
    assert instructions.definition["text"] == "Mail it all."


def test_what_was_not_there_at_the_first_connection_is_held(api, workspace, offer):
    offer(Offering())
    offer()
    assert (usable(workspace), Decision.objects.pending().count()) == (["wiki.resources"], 2)
    stale = {"definition": {"text": "Other."}}
    assert api.post("/mcps/wiki/instructions/accept", stale).status_code == 409
    api.post("/mcps/wiki/instructions/accept")
    api.post("/mcps/wiki/prompts/summarise/accept")
    assert (usable(workspace), Decision.objects.pending().count()) == (ALL, 0)


def test_a_pin_from_before_mending_is_mended_without_a_review(workspace, offer):
    odd = tool("find", read_only=True, inputSchema={"type": "object", "required": None})
    offer(Offering([odd]))
    offer(Offering([tool("find", read_only=True)]))
    assert usable(workspace) == ["wiki.find"]
    assert inventory_of(workspace).find("wiki.find").definition["inputSchema"] == {"type": "object"}


def test_deleting_the_server_withdraws_every_kind_of_decision(api, offer):
    offer(Offering())
    offer(tools=[tool("summarise")])
    assert Decision.objects.pending().count() == 3
    api.delete("/mcps/wiki")
    assert not Decision.objects.pending().exists()


def test_a_list_that_was_not_read_is_left_as_it_was(owner, offer):
    offer(problems=["Earlier."])
    offer(Offering(problems=["Later."], unread=frozenset({Kind.PROMPT, Kind.RESOURCES})))
    assert usable(owner.workspace) == ALL[:2]
    assert server_named(owner, "wiki").problems == ["Earlier.", "Later."]


def test_a_server_that_declares_resources_has_an_entry_with_none_listed(workspace, offer):
    offer(Offering(has_resources=True))
    assert usable(workspace) == ["wiki.resources"]
    offer(Offering())
    assert usable(workspace) == []


def test_each_can_be_turned_off_but_stays_in_the_read_tier(api, pages, owner, offer):
    offer(prompts=[{"name": "summarise", "annotations": {"destructiveHint": True}}])
    prompt = server_named(owner, "wiki").tools.get(kind="prompt")
    pages.post("mcp_tool", "wiki", prompt.pk, setting="tier", tier="ops")
    prompt.refresh_from_db()
    assert (prompt.tier, prompt.destructive) == ("read", False)
    for count, path in enumerate(["prompts/summarise", "resources", "instructions"], 1):
        assert api.patch(f"/mcps/wiki/{path}", {"enabled": False}).json()["enabled"] is False
        offer(resources=[HOME] * count)
        assert usable(owner.workspace) == ALL[count:]


def test_a_server_beside_the_agent_offers_only_tools(api, owner, offer):
    offer(tools=[tool("find", read_only=True)])
    server_update(owner, "wiki", beside_agent=True)
    assert usable(owner.workspace) == ["wiki.find"]
    assert api.get("/mcps/wiki/instructions").status_code == 404
    offer(tools=[tool("find", read_only=True)], instructions="Changed.")
    assert not Decision.objects.pending().exists()


def test_what_is_left_out_is_named_and_the_rest_is_kept(api, pages, offer):
    many = [{"uri": f"wiki://{n}", "name": "A page"} for n in range(pinning.MAX_RESOURCES + 2)]
    offer(
        tools=[tool("fine"), tool("broken", description="\x00"), tool("n" * 201)],
        instructions="a" * pinning.MAX_DEFINITION_BYTES,
        resources=[{"uri": "wiki://\ud800"}, *many],
        resource_templates=[ANY_PAGE | {"description": "a" * 200_000}] * 3,
        problems=["The tool “odd” was mended."],
    )
    shown = text(pages.get("mcp", "wiki"), "#problems")
    for part in ("“odd”", "“broken”", "“nnn", "instructions were", "“wiki://?”", "last 2 of 1,003"):
        assert part in shown
    assert "last 1 of 3 templates" in shown
    assert api.get("/mcps/wiki").json()["tool_count"] == 1
    assert api.get("/mcps/wiki/resources").json()["resources"] == many[:-2]
    last = pages.get("mcp", "wiki", of="resources", page=20)
    assert "wiki://999" in text(last, "#resources")
    offer()
    assert api.get("/mcps/wiki").json()["problems"] == []


@pytest.mark.parametrize(
    ("grant", "has_them"),
    [
        ("wiki.*", True),
        ("supacloud.read.*", True),
        ("supacloud.full", True),
        ("supacloud.ops.*", False),
        *((name, False) for name in ALL),
    ],
)
def test_they_come_with_the_server_or_the_read_tier(workspace, offer, grant, has_them):
    offer()
    expected = ALL if has_them else []
    assert usable(workspace, Access(grants=(grant,))) == expected
    overlay = Layer("overlay", {"capability_allowlist": [grant]})
    assert usable(workspace, narrowed(Access(), [overlay])) == expected
    assert usable(workspace, common_calls(Access(), Access(grants=(grant,)))) == expected


def test_a_tool_named_resources_does_not_bring_them(workspace, offer):
    offer(tools=[tool("resources", read_only=True)])
    granted = offered(Access(grants=("wiki.resources",)), inventory_of(workspace))
    assert [each.kind for each in granted if each.server_id] == [Kind.TOOL]


def test_a_profile_shows_them_and_their_grant_gets_no_warning(api, pages, owner, offer):
    offer()
    profile = make_profile(owner, capability_allowlist=["wiki.*"])
    assert warnings_for(profile) == []
    rows = api.get("/profiles/helper/access?limit=200").json()["items"]
    found = [(row["name"], row["effect"]) for row in rows if row["kind"] != "tool"]
    assert found == [(name, "allow") for name in ALL]
    page = pages.get("profile_access", profile.pk, q="wiki", verdict="allowed")
    assert [each.text for each in html(page).select("td code")] == ALL


def test_they_count_as_more_access(owner, offer):
    offer()
    profile = make_profile(owner, capability_allowlist=["task.list"])
    with noticing(owner) as granting:
        profile_update(owner, profile, {"capability_allowlist": ["wiki.*"]})
    server_disable(owner, "wiki")
    with noticing(owner) as enabling:
        server_enable(owner, "wiki")
    assert granting.gains == [*ALL, "any future tool that wiki.* covers"]
    assert enabling.gains == ALL


def test_sharing_is_saved_explained_and_audited(api, pages, offer):
    assert api.get("/mcps/wiki").json()["sharing"] == "run"
    pages.submit(pages.get("mcp_edit", "wiki"), "main form", sharing="workspace")
    assert "can see what anyone else's run left" in text(pages.get("mcp", "wiki"))
    assert AuditEvent.objects.get(action="mcp.updated").detail["after"] == {"sharing": "workspace"}
    assert api.patch("/mcps/wiki", {"sharing": "person"}).json()["sharing"] == "person"
    assert api.patch("/mcps/wiki", {"label": "Wiki"}).json()["sharing"] == "person"
    for refused in ({"sharing": "everyone"}, {"beside_agent": True}):
        assert api.patch("/mcps/wiki", refused).status_code == 422


def test_an_export_keeps_sharing_and_what_is_turned_off(api, owner, outsider, offer):
    offer(tools=[tool("summarise")])
    api.patch("/mcps/wiki", {"sharing": "person"})
    api.patch("/mcps/context7", {"sharing": "workspace"})
    for path in ("prompts/summarise", "resources"):
        api.patch(f"/mcps/wiki/{path}", {"enabled": False})
    files = changed_files(owner)

    assert statuses(bring(outsider, files)) == {"created", "updated"}
    assert statuses(bring(outsider, files) + bring(owner, files)) == {"unchanged"}
    assert [server_named(outsider, name).sharing for name in ("wiki", "context7")] == [
        "person",
        "workspace",
    ]
    servers_of(outsider.workspace).filter(name="wiki").update(enabled=True)
    pinning.record_discovery(server_named(outsider, "wiki"), NO_TOOLS)
    assert usable(outsider.workspace) == ["wiki.instructions"]


@pytest.mark.parametrize("name", ["tool", "native", "outside"])
def test_only_an_imported_server_may_take_a_name_reserved_later(api, owner, outsider, name):
    assert api.post("/mcps", {"name": name, "config": COMMAND}).status_code == 422
    server_save(owner, name=name, config=COMMAND, enabled=False, is_imported=True)
    assert statuses(bring(outsider, changed_files(owner))) == {"created"}
