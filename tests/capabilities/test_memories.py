import pytest

from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.services.workspaces import project_create
from capabilities.memories.services import memory_create
from capabilities.models import Memory
from governor.runs.planning.plans import Task
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, text

PERSONAL = {"auto_scopes": ["workspace", "personal"], "allow_personal": True}


def injected(actor, profile=None, task=""):
    run = launch(actor, profile, task=Task(task)).run
    lines = run.plan_for(actor.user)["system_prompt"].splitlines()
    entries = tuple(f"- {memory}:" for memory in Memory.objects.all())
    return [line for line in lines if line.startswith(entries)]


@pytest.mark.parametrize(
    ("content", "task"),
    [
        ("Migrations need a lock", "Write the MIGRATION"),
        ("Миграции требуют блокировки", "напиши миграцию"),
        ("数据库迁移需要加锁", "请写一个迁移脚本"),
        ("तैनाती मंगलवार को होती है", "तैनाती करो"),
    ],
)
def test_the_best_match_is_injected_or_else_the_newest(owner, content, task):
    profile = make_profile(owner, memory_policy={"auto_limit": 1})
    memory_create(owner, name="wanted", content=content)
    for name in ("older", "newest"):
        memory_create(owner, name=name, content="The office has the plants")
    assert injected(owner, profile, task) == [f"- wanted: {content}"]
    assert injected(owner, profile) == ["- newest: The office has the plants"]


def test_the_default_policy_injects_only_its_scopes_and_kinds(owner):
    project_create(owner, name="other")
    memory_create(owner, name="here", content="Yes", scope="project", project="default")
    memory_create(owner, name="there", content="No", scope="project", project="other")
    memory_create(owner, name="event", content="No", kind="episodic")
    memory_create(owner, name="mine", content="No", scope="personal")
    assert injected(owner) == ["- here: Yes"]


def test_a_personal_memory_is_hidden_from_everyone_else(owner, member, api, pages):
    mine = Api(member)
    mine.post("/memories", {"name": "zebra", "content": "A zebra", "scope": "personal"})
    assert mine.patch("/memories/zebra", {"content": "Two zebras"}).status_code == 200
    profile = make_profile(owner, memory_policy=PERSONAL)
    forbidding = make_profile(owner, "Other", memory_policy=PERSONAL | {"allow_personal": False})
    run = launch(member, profile).run

    assert "Two zebras" in mine.get(f"/runs/{run.pk}").json()["plan"]["system_prompt"]
    assert "Two zebras" in text(Pages(member).get("memories", q="ZEBRA"))
    assert (injected(owner, profile), injected(member, forbidding)) == ([], [])
    for reply in [*map(api.get, ["/runs", "/memories", "/audit"]), pages.get("memories")]:
        assert (reply.status_code, b"zebra" in reply.content) == (200, False)
    assert api.delete("/memories/zebra").status_code == 404
    assert api.post("/memories", {"name": "zebra", "content": "Shared"}).status_code == 201
    assert mine.get("/memories/zebra").json()["content"] == "Two zebras"
    assert mine.get("/memories/zebra?scope=workspace").json()["content"] == "Shared"


def test_a_member_cannot_share_a_memory(member):
    api, note = Api(member), {"name": "note", "content": "Hello"}
    assert api.post("/memories", note).status_code == 403
    api.post("/memories", note | {"scope": "personal"})
    assert api.patch("/memories/note", {"scope": "workspace"}).status_code == 403
    assert AuditEvent.objects.filter(action__startswith="memory.").count() == 1


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("name", {"name": "Taken"}),
        ("content", {"content": " "}),
        ("content", {"content": "x" * 4001}),
        ("project", {"scope": "project"}),
        ("project", {"scope": "project", "project": "missing"}),
    ],
)
def test_bad_input_names_its_field(owner, api, field, values):
    memory_create(owner, name="taken", content="Hello")
    reply = api.post("/memories", {"name": "note", "content": "Hello"} | values)
    assert (reply.status_code, list(reply.json()["errors"])) == (422, [field])
