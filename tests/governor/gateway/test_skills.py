import pytest

from capabilities.skills.services import skill_create, skill_update
from governor.runs.models import Run
from profiles.models import Profile
from profiles.services.editing import profile_update
from tests.support.cast import make_profile


@pytest.fixture(autouse=True)
def digits(server, owner):
    return skill_create(owner, name="digits", description="Counting", instructions="0123456789")


def test_every_route_hides_the_same_skills(connect, owner):
    skill_create(owner, name="for-codex", agent_targets=["codex"], instructions="012")
    skill_create(owner, name="off", enabled=False, instructions="012")
    skill_create(owner, name="denied", instructions="012")
    skill_create(owner, name="unlisted", instructions="012")
    agent = connect(
        visible_skills=["digits", "for-codex", "off", "denied"], denied_skills=["denied"]
    )
    plan = Run.objects.get().plan
    assert plan["skills"] == ["digits"]
    assert plan["system_prompt"].splitlines()[1:] == ["- digits: Counting"]
    only = {"skills": [{"name": "digits", "description": "Counting"}]}
    assert agent.result("skill.list") == agent.result("skill.search", query="012") == only
    for name in ["for-codex", "off", "denied", "unlisted"]:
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
