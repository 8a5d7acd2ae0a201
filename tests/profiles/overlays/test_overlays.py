import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsettings.common.autonomy import Effect, Level
from capabilities.inventory import tools_of
from profiles.access.overlays import Layer, narrowed
from profiles.choices import NativeTool
from profiles.overlays.services import overlay_update
from profiles.policy import Access, decide, decide_native, gains, grants
from profiles.services.editing import profile_update
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected
from tests.support.pages import Pages, text

MINE, PROJECTS = "/profiles/helper/overlays/personal", "/profiles/helper/overlays/projects/default"
OPUS, HAIKU = "claude-opus-5-5", "claude-haiku-5-5"


def plan(api, **body):
    return api.post("/runs/plan", {"project": "default", "profile": "helper", **body}).json()


def test_each_field_comes_from_the_last_layer_that_sets_it(api, profile, member):
    api.patch(PROJECTS, {"model": OPUS, "reasoning_effort": "low", "instructions": "Be brief."})
    theirs = Api(member)
    assert theirs.patch(MINE, {"model": HAIKU}).json() == {
        "project": None,
        "fields": {"model": HAIKU},
    }

    resolved = plan(theirs)
    assert (resolved["model"], resolved["origins"]["model"]) == (HAIKU, "personal overlay")
    assert (resolved["effort"], resolved["origins"]["effort"]) == ("low", "project overlay")
    assert resolved["overlays"] == ["project overlay", "personal overlay"]
    assert resolved["system_prompt"].endswith("Be brief.")
    assert plan(api)["model"] == OPUS
    assert plan(theirs, model="claude-opus-5")["model"] == "claude-opus-5"
    assert plan(theirs, agent="codex")["model"] != HAIKU
    assert [row["project"] for row in api.get("/profiles/helper/overlays").json()["items"]] == [
        "default"
    ]
    fields = theirs.get("/profiles/helper/overlays/resolved?project=default").json()
    assert fields["reasoning_effort"] == {"value": "low", "origin": "project overlay"}

    theirs.patch(MINE, {"model": None})
    assert plan(theirs)["overlays"] == ["project overlay"]


def test_a_fixed_model_beats_an_overlay(owner, api, profile):
    api.patch(MINE, {"model": HAIKU})
    profile_update(owner, profile, {"model_policy": "fixed", "fixed_model": OPUS})
    assert plan(api)["model"] == OPUS
    assert "personal overlay was ignored" in plan(api)["warnings"][0]
    assert api.patch(PROJECTS, {"model": HAIKU}).status_code == 422


@pytest.mark.parametrize(
    "values",
    [{"require_review": False}, {"ops_per_task": 99}, {"autonomy_level": None}, {"theme": 3},
     {"native_tools": ["sudo"]}, {"capability_allowlist": "all"}, {"reasoning_effort": "huge"}],
)  # fmt: skip
def test_what_an_overlay_cannot_hold_is_refused_by_name(api, profile, values):
    response = api.patch(MINE, values)
    assert response.status_code == 422
    assert next(iter(values)) in response.text


def test_personal_instructions_are_for_their_person_only(owner, member, profile):
    overlay_update(member, profile, None, {"instructions": "Call me Captain."})
    run = launch(member, profile).run
    assert "Captain" in run.plan_for(member.user)["system_prompt"]
    assert "Captain" not in str(run.plan_for(owner.user))


def test_no_overlay_widens_access(workspace):
    tools = tools_of(workspace)
    allowlists = st.lists(st.sampled_from([*grants.suggestions(tools), "later.*", "later.tool"]))
    natives = st.lists(st.sampled_from(NativeTool.values))
    fields = {"capability_allowlist": allowlists, "native_tools": natives}
    overlays = st.lists(st.fixed_dictionaries({}, optional=fields), min_size=1, max_size=3)

    @given(allowlists, natives, st.sampled_from(Level), overlays)
    def check(granted, native, level, stack):
        before = Access(tuple(granted), autonomy=level, native_tools=tuple(native))
        for values in stack:
            after = narrowed(before, [Layer("overlay", values)])
            assert gains(before, after, tools) == []
            for tool in tools:
                assert decide(after, tool).effect in {decide(before, tool).effect, Effect.DENY}
            for name in set(NativeTool.values) - set(values.get("native_tools", native)):
                assert decide_native(after, name).effect is Effect.DENY
            before = after

    check()


def test_narrowing_bites_on_the_next_call_and_cannot_be_undone(server, owner, profile):
    with connected(server, launch(owner, profile).token) as agent:
        agent.result("task.list")
        overlay_update(owner, profile, owner.workspace.projects.get(), {"capability_allowlist": []})
        overlay_update(owner, profile, None, {"capability_allowlist": ["supacloud.full"]})
        assert "left out by the project overlay" in agent.refusal("task.list")


def test_work_that_a_run_starts_stays_under_its_overlays(server, owner):
    wide = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "autonomous"}
    profile, twin = make_profile(owner, **wide), make_profile(owner, "Twin", **wide)
    kept = ["task.create", "schedule.create"]
    overlay_update(owner, profile, None, {"capability_allowlist": kept, "native_tools": []})
    schedule = {"name": "daily", "prompt": "Go", "cron": "0 9 * * *"}
    with connected(server, launch(owner, profile).token) as agent:
        child = agent.result("task.create", prompt="Go", profile="twin")
        assert "more access" in agent.refusal("schedule.create", profile="twin", **schedule)
        assert agent.result("schedule.create", **schedule)["profile"] == "helper"
    inherited = owner.workspace.runs.get(pk=child["id"], profile=twin).plan
    assert inherited["native_tools"] == []
    assert "task.list" not in inherited["tools"]


def test_a_member_overlays_a_built_in_in_the_browser(member, workspace):
    pages, coder = Pages(member), workspace.profiles.get(slug="coder")
    dialog = pages.get("personal_overlay", coder.pk)
    form = "form:has(#id_theme)"
    assert "Tick" in text(pages.submit(dialog, form, native_tools="read"), ".field-error")
    pages.submit(dialog, form, narrows_native_tools="on", native_tools=["read", "web"])
    row = text(pages.get("profile_overlays", coder.pk), "tbody tr:last-child")
    assert row == "The CLI's tools read Profile, narrowed by the personal overlay"
