import pytest

from capabilities.inventory import inventory_of
from capabilities.mcps import pinning
from capabilities.mcps.client.offering import Offering
from capabilities.mcps.services import server_save
from capabilities.models import McpServer
from profiles.formats.exporting import export
from tests.support.cast import make_profile


@pytest.mark.parametrize("grants", [[], ["supacloud.full", "supacloud.read.*", "dice.*"]])
def test_only_its_name_grants_it(connect, grants):
    agent = connect(capability_allowlist=grants)
    assert "dice__roll" not in agent.tools()
    assert "An admin can add dice.roll to" in agent.refusal("dice.roll", formula="d6")


def test_it_rolls_within_bounds(connect):
    agent = connect(capability_allowlist=["dice.roll"])
    rolled = agent.result("dice.roll", formula=" 100D2 - 7")
    assert (len(rolled["rolls"]), set(rolled["rolls"])) == (100, {1, 2})
    assert rolled["total"] == sum(rolled["rolls"]) - 7
    for formula, total in {"1": 1, "d1": 1, "3d1+4": 7}.items():
        assert agent.result("dice.roll", formula=formula)["total"] == total
    for formula in ("101d6", "0d6", "d0", "d1000001"):
        assert "Roll 1 to 100 dice" in agent.refusal("dice.roll", formula=formula)
    for formula in ("d", "2d6+", "d٦", "9**9**9", "d6+12345678"):
        assert "Write it like" in agent.refusal("dice.roll", formula=formula)


def test_a_server_called_dice_keeps_its_own_tool(connect, owner):
    config = {"url": "https://dice.example/mcp"}
    server = server_save(owner, name="dice", config=config, enabled=False)
    tool = {"name": "roll", "description": "Theirs.", "inputSchema": {"type": "object"}}
    pinning.record_discovery(server, Offering(tools=[tool]))
    McpServer.objects.filter(pk=server.pk).update(enabled=True)
    found = [each.server_id for each in inventory_of(owner.workspace) if each.name == "dice.roll"]
    assert found == [server.pk]
    assert "dice__roll" in connect(capability_allowlist=["dice.*"]).tools()


def test_a_claude_code_export_does_not_take_it_for_a_server(owner):
    profile = make_profile(owner, "Roller", capability_allowlist=["dice.roll"])
    assert b"mcp__dice" not in export(owner, "claude-agent", profile).files["roller.md"]
