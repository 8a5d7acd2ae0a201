from governor.runs.models import BacklogItem, Run
from governor.triggers.backlog import item_create
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.pages import Pages, text


def test_the_guard_blocks_an_item_until_it_is_marked_ready(owner, member, pages):
    make_profile(owner, "Careful", pre_flight_checks=[{"kind": "readiness_guard"}])
    pages.post("backlog_new", "default", title="Fix it", body="Soon", readiness="needs_info")
    item = BacklogItem.objects.get()
    pages.post("backlog_dispatch", item.pk, profile="careful")
    assert f"Blocked Backlog item {item.pk} needs info." in text(pages.get("backlog"), "article")

    pages.post("backlog_mark", item.pk, readiness="ready")
    pages.post("backlog_dispatch", item.pk, profile="careful")
    run = Run.objects.get(status="queued")
    assert (run.prompt, run.source, run.backlog_item) == ("Fix it\n\nSoon", "backlog", item)
    assert f"Run {run.pk} Queued" in text(pages.get("backlog"), "article")
    assert "Run" not in text(Pages(member).get("backlog"), "article")
    assert "already has a run" in text(pages.post("backlog_dispatch", item.pk))


def test_a_disabled_profile_is_neither_offered_nor_accepted(owner, pages):
    make_profile(owner, "Off", enabled=False)
    item = item_create(owner, project="default", title="Fix it")
    response = pages.post("backlog_dispatch", item.pk, profile="off")
    assert "unavailable or disabled" in text(response)
    assert text(response, "[name=profile] option").endswith(
        "(no profile) Coder Explorer Planner Reviewer"
    )
    assert not Run.objects.exists()


def test_an_items_life_through_the_api(api):
    assert api.post("/backlog", {"project": "default", "title": " "}).status_code == 422
    path = f"/backlog/{api.post('/backlog', {'project': 'default', 'title': 'Fix'}).json()['id']}"
    api.patch(path, {"readiness": "needs_info"})
    [item] = api.get("/backlog?project=default").json()["items"]
    assert (item["title"], item["readiness"]) == ("Fix", "needs_info")
    assert api.post(f"{path}/dispatch", {}).json()["status"] == "queued"
    api.delete(path)
    assert api.get(path).status_code == 404


def test_a_done_item_leaves_the_list_until_it_is_reopened(owner, api, pages):
    item = item_create(owner, project="default", title="Fix it")
    pages.post("backlog_done", item.pk)
    assert "Everything is done" in text(pages.get("backlog"))
    assert text(pages.get("backlog", show="done"), "article") == "Fix it Done Reopen Edit Delete"
    assert [api.get(f"/backlog?done={done}").json()["count"] for done in ("true", "false")] == [
        1,
        0,
    ]

    pages.post("backlog_done", item.pk, reopen="1")
    assert "Fix it Ready" in text(pages.get("backlog"), "article")


def test_a_done_item_starts_no_work(owner, api):
    make_profile(owner, "Careful", pre_flight_checks=[{"kind": "readiness_guard"}])
    item = item_create(owner, project="default", title="Fix it")
    assert api.patch(f"/backlog/{item.pk}", {"done": True}).json()["done"] is True
    assert "Reopen it" in api.post(f"/backlog/{item.pk}/dispatch", {}).json()["detail"]
    guarded = {"project": "default", "profile": "careful", "backlog_item": item.pk}
    assert api.post("/runs", guarded).json()["status"] == "blocked"


def test_an_agent_marks_its_own_item_done(server, owner):
    grants = {"capability_allowlist": ["backlog.complete"], "autonomy_level": "autonomous"}
    profile = make_profile(owner, **grants)
    mine, _ = (item_create(owner, project="default", title=title) for title in "AB")
    with connected(server, launch(owner, profile).token) as agent:
        assert "not started for a backlog item" in agent.refusal("backlog.complete")
    with connected(server, launch(owner, profile, backlog_item=mine.pk).token) as agent:
        agent.result("backlog.complete")
    assert BacklogItem.objects.get(done=True) == mine
