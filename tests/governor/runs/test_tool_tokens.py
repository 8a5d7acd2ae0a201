from capabilities.models import McpServer, ServerTool
from governor.protocol.arguments import describe_plan
from profiles.prompt import definitions
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.pages import text


def add_tool(workspace, name):
    server, _ = McpServer.objects.get_or_create(workspace=workspace, name="hub", enabled=True)
    definition = {"description": f"Counts {name} for workspace {workspace.slug}."}
    ServerTool.objects.create(server=server, name=name, tier="read", definition=definition)


def test_pages_and_a_dry_run_show_the_cost_and_an_older_plan_has_none(owner, profile, pages):
    run = launch(owner, profile).run
    cost = f"{run.plan['tool_tokens']:,}"
    assert f"tool tokens     {cost}\n" in describe_plan(run.plan)
    assert f"{cost} tokens listed up front" in text(pages.get("run", run.pk))
    assert f"{cost} tokens if a client loads them all" in text(
        pages.get("profile_access", profile.pk)
    )

    del run.plan["tool_tokens"]
    run.save()

    assert "tool tokens" not in describe_plan(run.plan)
    assert "Tool definitions" not in text(pages.get("run", run.pk))


def test_launches_count_each_definition_once_and_follow_changes(owner, workspace, monkeypatch):
    counted, count = [], definitions.count_tokens
    monkeypatch.setattr(definitions, "count_tokens", lambda it: counted.append(it) or count(it))
    profile = make_profile(owner)
    costs = []
    for name in ("puffins", "skuas"):
        add_tool(workspace, name)
        costs += [launch(owner, profile).run.plan["tool_tokens"] for _ in range(2)]
    profile_update(owner, profile, {"capability_allowlist": ["hub.skuas"]})
    profile.refresh_from_db()
    costs.append(launch(owner, profile).run.plan["tool_tokens"])

    assert costs[4] < costs[0] == costs[1] < costs[2] == costs[3]
    assert [sum(name in each for each in counted) for name in ("puffins", "skuas")] == [1, 1]
