import json

import pytest

from agentsettings.workspaces.services.workspaces import project_create
from governor.gateway.builtins import agents
from governor.runs.delegation import Request, batch_start
from governor.runs.models import Run
from profiles.rules.services import rule_create
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.pages import Pages, text
from tests.support.runners import Bearer, Claimant

LEAD = {"capability_allowlist": ["agent.*"], "can_delegate": True, "ops_per_task": 50}


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr(agents, "POLL_SECONDS", 0.03)


@pytest.fixture
def writer(owner):
    return make_profile(owner, "Writer", allow_as_subagent=True)


def tasks(*profiles):
    return [{"id": f"t{n}", "profile": p, "instructions": "Look."} for n, p in enumerate(profiles)]


def children():
    return Run.objects.filter(source="delegation").order_by("pk")


def finish(claim, **outcome):
    Bearer(claim["claim_token"]).post(
        f"/runs/{claim['id']}/finish", {"status": "succeeded", **outcome}
    )


def test_it_is_off_by_default(connect):
    agent = connect(capability_allowlist=["supacloud.full"])
    assert not {"agent__list", "agent__delegate", "task__return"} & agent.tools().keys()
    assert "needs Can delegate" in agent.refusal("agent.delegate", tasks=tasks("explorer"))


def test_the_list_says_which_kind_each_is(connect, writer):
    listed = connect(**LEAD).result("agent.list")["agents"]
    assert [(each["profile"], each["kind"]) for each in listed] == [
        ("explorer", "read-only"),
        ("reviewer", "read-only"),
        ("writer", "mutation-capable"),
    ]


def test_the_catalogue_is_the_first_32_and_is_fixed_at_launch(connect, owner):
    for number in range(31):
        make_profile(owner, f"A{number:02}", allow_as_subagent=True)
    agent = connect(**LEAD)
    make_profile(owner, "A", allow_as_subagent=True)
    assert len(agent.result("agent.list")["agents"]) == 32
    for late in ("a", "reviewer"):
        assert "not in this run's catalogue" in agent.refusal("agent.delegate", tasks=tasks(late))
    assert "Left out: reviewer" in Run.objects.get().plan["warnings"][-1]
    assert "Left out" not in str(agent.result("run.context"))


@pytest.mark.parametrize(
    ("batch", "limits", "refusal"),
    [
        (tasks("picky"), {}, "not among its allowed callers"),
        (tasks("explorer", "writer"), {}, "“writer” is mutation-capable, so it runs alone"),
        (tasks("explorer", "missing"), {}, "Task “t1” cannot use “missing”"),
        (tasks("explorer", "coder"), {}, "not available as a subagent"),
        (tasks("explorer") * 2, {}, "an id of its own"),
        (tasks(*["explorer"] * 5), {}, "is too long"),
        (tasks("explorer", "reviewer"), {"max_concurrent_children": 1}, "1 children at once"),
        (tasks("explorer", "reviewer"), {"max_children_per_run": 1}, "1 children in all"),
    ],
    ids=range(8),
)
def test_a_batch_that_does_not_resolve_starts_nothing(
    connect, owner, writer, batch, limits, refusal
):
    make_profile(owner, "Picky", allow_as_subagent=True, allowed_callers=["planner"])
    assert refusal in connect(**LEAD, **limits).refusal("agent.delegate", tasks=batch)
    assert not children()


def test_nothing_starts_beside_a_mutating_child(connect, writer):
    agent = connect(**LEAD)
    agent.result("agent.delegate", tasks=tasks("writer"))
    assert "Await it first" in agent.refusal("agent.delegate", tasks=tasks("explorer"))
    assert agent.result("agent.await", batch=1, cancel=True)["tasks"][0]["status"] == "cancelled"
    assert agent.result("agent.delegate", tasks=tasks("explorer"))["batch"] == 2


def test_results_are_ordered_attributed_and_bounded_as_a_whole(server, connect, owner, member):
    agent, runner = connect(**LEAD, result_budget=300), Claimant(owner)
    agent.result("agent.delegate", tasks=tasks("explorer", "reviewer", "explorer"))
    assert not agent.result("agent.await", batch=1, timeout_seconds=0)["done"]
    waiting = agent.start("agent.await", batch=1)
    long, short, broken = (runner.claim() for _ in range(3))
    with connected(server, long["token"]) as child:
        child.result("task.return", result='é"' * 5000)
        assert "already returned" in child.refusal("task.return", result="Again")
    finish(broken, status="failed", reason="It crashed.")
    finish(short, answer="Fine.")
    finish(long, cost_usd=0.25)

    reply = waiting.result(30).structured_content
    assert [(t["id"], t["status"], t["result"][:11]) for t in reply["tasks"]] == [
        ("t0", "succeeded", 'é"é"é"é"é"é'),
        ("t1", "succeeded", "Fine."),
        ("t2", "failed", "It crashed."),
    ]
    assert 1190 < len(json.dumps(reply, ensure_ascii=False).encode()) <= 1200
    assert reply["tasks"][0]["truncated_from"] == 10_000
    assert 'é"' * 5000 in text(Pages(member).get("run", long["id"]))
    assert "$0.25 reported Succeeded" in text(
        Pages(member).get("run", children()[0].parent_id), ".tree"
    )


@pytest.mark.parametrize("ending", ["cancel", "finish"])
def test_children_end_with_their_parent(connect, member, ending):
    connect(**LEAD).result("agent.delegate", tasks=tasks("explorer", "reviewer"))
    Api(member).post(f"/runs/{children()[0].parent_id}/{ending}", {"status": "succeeded"})
    assert [child.status for child in children()] == ["cancelled"] * 2


def test_a_cycle_ends_at_the_depth_limit(owner):
    run = launch(owner, make_profile(owner, **LEAD, allow_as_subagent=True)).run
    with pytest.raises(Exception, match="at most 3 levels"):  # noqa: PT012
        while True:
            batch_start(owner, run, [Request("again", "helper", "Go on.")], [])
            children().update(status="running")
            run = children().last()
    assert children().count() == 3


@pytest.mark.parametrize("local", [True, False])
def test_only_the_parents_executor_claims_its_children(owner, admin, api, local):
    make_profile(owner, **LEAD)
    body = {"project": "default", "profile": "helper", "local": local, "queue": not local}
    parent, runner = api.post("/runs", body).json(), Claimant(owner)
    executor = api if local else Bearer(runner.claim()["claim_token"])
    batch_start(owner, Run.objects.get(), [Request("a", "explorer", "Look.")], [])

    route = f"/runs/{parent['id']}/children/claim"
    assert (runner.claim(), Api(admin).post(route).status_code) == (None, 403)
    child = executor.post(route).json()
    assert (child["status"], child["claim_token"] is None) == ("running", local)
    assert executor.post(route).status_code == 204


def test_a_subagent_only_profile_is_neither_launched_nor_promoted(owner, api, writer):
    profile_update(owner, writer, {"subagent_only": True})
    assert api.post("/runs", {"project": "default", "profile": "writer"}).status_code == 403
    assert api.post("/profiles/writer/promote").status_code == 409
    assert api.patch("/profiles/writer", {"allow_as_subagent": False}).status_code == 422


def test_a_childs_plan_lists_what_it_is_offered(server, connect, owner):
    connect(**LEAD).result("agent.delegate", tasks=tasks("explorer"))
    claim = Claimant(owner).claim()
    with connected(server, claim["token"]) as child:
        assert list(child.tools()) == [name.replace(".", "__") for name in claim["plan"]["tools"]]


@pytest.mark.parametrize("purpose", ["work", "audit"])
def test_a_child_keeps_its_parents_narrowing(owner, api, writer, purpose):
    lead = make_profile(owner, **LEAD)
    api.patch("/profiles/helper/overlays/projects/default", {"native_tools": ["read"]})
    parent = launch(owner, lead, purpose=purpose).run
    batch_start(owner, parent, [Request("a", "writer", "Edit.")], [])
    assert children().get().plan["native_tools"] == ["read"]


def test_a_child_is_bound_by_every_rule_but_its_parents_own(server, owner):
    project_create(owner, name="site")
    lead = make_profile(owner, "Lead", **LEAD)
    for name, scope in {"all": {}, "site": {"project": "site"}, "own": {"profile": "lead"}}.items():
        rule = {"name": name, "effect": "deny", "tools": ["run.report"]}
        rule_create(owner, rule | scope | {"when": {"arguments": {"summary": [name]}}})
    batch_start(
        owner, launch(owner, lead, project="site").run, [Request("a", "explorer", "Go")], []
    )
    with connected(server, Claimant(owner).claim()["token"]) as child:
        for name in ("all", "site"):
            assert f"the rule {name} says deny" in child.refusal("run.report", summary=name)
        child.result("run.report", summary="own")
