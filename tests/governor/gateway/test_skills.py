import base64
import hashlib

import pytest

from agentsettings.workspaces.services.workspaces import project_create
from capabilities.skills.services import skill_create, skill_update
from governor.protocol.skills import CONTENTS, LAUNCHER_HEADER, OFFER, USE
from governor.runner.hooks.gateway import Gateway
from governor.runs.models import Run
from profiles.models import Profile
from profiles.services.editing import profile_update
from tests.support.cast import launch, make_profile
from tests.support.skills import FILES, make_skill


@pytest.fixture(autouse=True)
def digits(server, owner):
    return skill_create(owner, name="digits", description="Counting", instructions="0123456789")


def test_every_route_hides_the_same_skills(connect, owner):
    skill_create(owner, name="for-codex", agent_targets=["codex"], instructions="012")
    skill_create(owner, name="off", enabled=False, instructions="012")
    skill_create(owner, name="denied", instructions="012")
    skill_create(owner, name="unlisted", instructions="012")
    skill_create(owner, name="others", profile=make_profile(owner, "Other").slug)
    skill_create(owner, name="elsewhere", project=project_create(owner, name="web").name)
    hidden = ["for-codex", "off", "denied", "others", "elsewhere"]
    agent = connect(visible_skills=["digits", *hidden], denied_skills=["denied"])
    plan = Run.objects.get().plan
    assert plan["skills"] == ["digits"]
    assert plan["system_prompt"].splitlines()[1:] == ["- digits: Counting"]
    only = {"skills": [{"name": "digits", "description": "Counting"}]}
    assert agent.result("skill.list") == agent.result("skill.search", query="012") == only
    for name in [*hidden, "unlisted"]:
        assert "has no skill" in agent.refusal("skill.read", name=name)


def test_a_change_bites_on_the_next_call(connect, owner):
    agent = connect()
    skill_update(owner, "digits", instructions="New")
    assert agent.result("skill.read", name="digits")["instructions"] == "New"
    profile_update(owner, Profile.objects.get(built_in=False), {"visible_skills": []})
    assert agent.result("skill.list") == {"skills": []}


def test_a_long_skill_comes_in_parts(connect):
    agent = connect(skill_chars_per_call=6)
    parts = [agent.result("skill.read", name="digits", offset=offset) for offset in (0, 6)]
    assert [(p["instructions"], p["next_offset"]) for p in parts] == [("012345", 6), ("6789", None)]


def test_files_are_listed_and_read_from_the_same_budget(connect, owner):
    many = {f"many/{number:02}": b"" for number in range(60)}
    make_skill(owner, "tides", FILES | many | {"wide.txt": "Cork".encode("utf-16")})
    agent = connect(skill_chars_per_call=6, skill_chars_per_run=14)

    def read(path, **more):
        return agent.result("skill.read", name="tides", path=path, **more)

    first = agent.result("skill.read", name="tides")
    assert (len(first["files"]), "more_files" in first) == (50, True)
    assert (read("/")["next_offset"], len(read(".", offset=50)["files"])) == (50, 15)
    script = {"path": "scripts/height.sh", "size": 34, "executable": True}
    assert read("scripts/")["files"] == [script]
    assert (read("assets/chart.png")["text"], read("assets/chart.png")["size"]) == (None, 6)
    assert "has no file" in agent.refusal("skill.read", name="tides", path="../digits/SKILL.md")
    assert read("wide.txt")["text"] == "Cork"
    parts = [read("./references/ports.md", offset=offset) for offset in (0, 6)]
    assert [(part["text"], part["next_offset"]) for part in parts] == [("Brest ", 6), ("and ", 10)]
    assert "skill_chars_per_run" in agent.refusal("skill.read", name="digits")


def test_a_machine_gets_only_what_the_run_may_read(server, owner, member, api):
    other = make_profile(owner, "Other")
    make_skill(owner, "tides", instructions="Too long for a call")
    withheld = {"denied": {}, "ruled-out": {}, "others": {"profile": other.slug}}
    for name, scope in withheld.items():
        make_skill(owner, name, {"only-here": name.encode()}, **scope)
    rule = {"tools": ["skill.read"], "when": {"arguments": {"name": ["ruled-out"]}}}
    assert api.post("/rules", {"name": "no", "effect": "deny", **rule}).status_code == 201
    profile = make_profile(owner, denied_skills=["denied"], skill_chars_per_call=10)
    gateway = Gateway(f"{server}/mcp", launch(member, profile).token)

    def fetch(method, **params):
        return gateway.ask(method, params, {LAUNCHER_HEADER: "1"})

    offered = fetch(OFFER, names=["digits", "tides", *withheld])["skills"]
    assert {s["name"]: s["instructions"] for s in offered} == {
        "digits": "0123456789",
        "tides": None,
    }
    contents = [b"Brest and Cork", *map(str.encode, withheld)]
    sent = fetch(CONTENTS, digests=[hashlib.sha256(each).hexdigest() for each in contents])
    assert list(map(base64.b64decode, sent["contents"].values())) == contents[:1]
    with pytest.raises(OSError, match="only fetch"):
        fetch("tools/list")
    assert not Run.objects.get().connected

    assert gateway.ask(USE, {"names": [*withheld], "characters": 0})["gone"] == sorted(withheld)
    for params in ({"names": [1], "characters": 0}, {"names": [], "characters": -1}):
        with pytest.raises(OSError, match="must be"):
            gateway.ask(USE, params)
    gateway.close()


def test_parallel_reads_cannot_overspend(connect):
    agent = connect(skill_chars_per_run=25)
    results = [
        call.result() for call in [agent.start("skill.read", name="digits") for _ in range(8)]
    ]
    given = [len(r.structured_content["instructions"]) for r in results if not r.is_error]
    assert sorted(given) == [5, 10, 10]
    assert "skill_chars_per_run" in agent.refusal("skill.read", name="digits")


def test_a_task_cannot_gain_skills(connect, owner):
    make_profile(owner, "Reader", capability_allowlist=["task.create"])
    agent = connect(
        capability_allowlist=["task.create"], denied_skills=["digits"], skill_chars_per_run=5
    )
    refusal = agent.refusal("task.create", prompt="Go", profile="reader")
    assert "the skill digits, 200,000 characters of skills per run" in refusal


def test_no_run_reads_a_draft(connect):
    agent = connect()
    draft = {"name": "lesson", "description": "When", "instructions": "How"}
    agent.result("run.report", summary="Done.", reflection="Learned", skill=draft)
    run = Run.objects.get()
    assert run.report["skill"] == draft
    assert agent.result("task.get", id=run.pk)["report"] == {"summary": "Done."}
