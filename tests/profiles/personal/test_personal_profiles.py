"""A person's own profile: only they see it, and it never has more access than its shared one."""

import pytest
from django.db import transaction
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentsettings.common.autonomy import Effect, Level
from agentsettings.common.errors import Forbidden
from agentsettings.workspaces.access import Scope
from capabilities.inventory import tools_of
from capabilities.skills.services import skill_create
from governor.learning.evidence import _ran_as_configured
from governor.runs.lifecycle.launching import run_bind_checkout, run_launch
from governor.runs.lifecycle.resuming import follow_up_queue
from governor.runs.models import Run, Source
from governor.runs.planning.access import access_now
from governor.runs.planning.plans import Task
from governor.triggers.terminal import line_execute
from profiles.access.resolution import resolve_access
from profiles.choices import NativeTool
from profiles.models import PersonalProfile
from profiles.overlays.checkout import Files
from profiles.overlays.services import overlay_update
from profiles.personal.services import (
    MOST_PER_PERSON,
    personal_profile_create,
    personal_profile_delete,
    personal_profile_update,
)
from profiles.policy import decide, decide_native, gains, grants
from profiles.services.active import active_set
from profiles.services.editing import profile_customise, profile_update
from profiles.services.lifecycle import profile_delete
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.images import picture
from tests.support.mcp import connected, post
from tests.support.pages import Pages, html, text
from tests.support.runners import Claimant

OPUS, HAIKU = "claude-opus-5-5", "claude-haiku-5-5"
FORM = "#personal-form"
WIDE = {"capability_allowlist": ["supacloud.full"], "autonomy_level": "autonomous"}


def make(actor, shared, name="Zebra", **values):
    return personal_profile_create(actor, shared, {"name": name, **values})


def start(actor, handle="me/zebra", **options):
    return run_launch(actor, project="default", profile=handle, task=Task("Go"), **options)


def add_skills(owner, *names):
    for name in names:
        skill_create(owner, name=name, description=f"About {name}", instructions="Do it well.")


def test_it_never_allows_a_call_that_its_shared_profile_does_not(owner, member, profile):
    tools, project = tools_of(owner.workspace), owner.workspace.projects.get()
    lists = {
        "capability_allowlist": st.sampled_from([*grants.suggestions(tools), "later.*"]),
        "native_tools": st.sampled_from(NativeTool.values),
        "visible_skills": st.sampled_from(["a", "b", "c", "*"]),
    }
    lists = {name: st.lists(entry, max_size=5) for name, entry in lists.items()}
    others = {"denied_skills": lists["visible_skills"], "autonomy_level": st.sampled_from(Level)}
    shared = st.fixed_dictionaries(lists | others)
    rank = [Effect.DENY, Effect.ASK, Effect.ALLOW].index

    def assert_within(run):
        run = Run.objects.get(pk=run.pk)
        most, got = resolve_access(owner.workspace, run.profile, project), access_now(run)
        assert gains(most, got, tools) == []
        for judge, calls in [(decide, tools), (decide_native, NativeTool.values)]:
            assert all(rank(judge(got, c).effect) <= rank(judge(most, c).effect) for c in calls)
        assert all(most.skills.allows(name) for name in "abcd" if got.skills.allows(name))
        return got

    least = {"capability_allowlist": ["task.get"], "native_tools": [], "visible_skills": ["a"]}
    greedy = dict(zip(least, [[grants.FULL], NativeTool.values, ["a", "b"]], strict=True))

    @settings(max_examples=30)
    @example(greedy, greedy, least)
    @given(
        shared, st.fixed_dictionaries({n: each | st.none() for n, each in lists.items()}), shared
    )
    def check(at_first, own, later):
        with transaction.atomic():
            profile_update(owner, profile, at_first)
            personal = make(member, profile, **own)
            assert_within(run := start(member).run)
            profile_update(owner, profile, later)
            before = assert_within(run)
            personal_profile_delete(member, personal)
            assert gains(before, assert_within(run), tools) == []
            transaction.set_rollback(True)

    check()


def test_it_is_the_last_layer_and_every_narrowing_holds(owner, member, api):
    add_skills(owner, "alpha", "beta", "secret")
    shared = make_profile(owner, persona="Be safe.", denied_skills=["secret"], **WIDE)
    project = owner.workspace.projects.get()
    api.patch("/projects/default", {"trusted": True})
    overlay_update(owner, shared, project, {"model": OPUS, "instructions": "Be brief."})
    overlay_update(member, shared, None, {"reasoning_effort": "low", "native_tools": ["read"]})
    theirs = Api(member, Scope.RUN)
    body = {"name": "Zebra", "based_on": "helper", "prompt": "Rhyme.", "model": HAIKU}
    body |= {"native_tools": ["read", "edit", "shell"], "visible_skills": ["Alpha", "secret"]}
    assert theirs.post("/me/profiles", body).json()["handle"] == "me/zebra"

    run = Run.objects.get(pk=theirs.post("/runs", {"profile": "ME/Zebra"}).json()["id"])
    run_bind_checkout(run, Files(f'{{"model": "{OPUS}", "theme": "nord"}}'))
    plan = run.plan_for(member.user)
    assert run.profile == shared
    assert {name: plan["origins"][name] for name in ("model", "effort", "theme")} == {
        "model": "personal profile",
        "effort": "personal overlay",
        "theme": "checkout overlay",
    }
    assert (plan["model"], plan["native_tools"], plan["skills"]) == (HAIKU, ["read"], ["alpha"])
    assert plan["system_prompt"].startswith("Be safe.")
    assert plan["system_prompt"].endswith("Be brief.\n\nRhyme.")
    assert "beta" not in plan["system_prompt"]
    assert not _ran_as_configured(run, "claude")
    resolved = theirs.get("/me/profiles/zebra/resolved?project=default").json()
    assert resolved["visible_skills"]["value"] == ["alpha"]
    assert resolved["capability_allowlist"]["value"] == plan["tools"]

    profile_update(owner, shared, {"model_policy": "fixed", "fixed_model": OPUS})
    assert start(member).run.plan["model"] == OPUS
    assert theirs.patch("/me/profiles/zebra", {"model": "claude-opus-5"}).status_code == 422
    assert theirs.patch("/me/profiles/zebra", {"model": None}).json()["prompt"] == "Rhyme."


@pytest.mark.parametrize("change", [{"enabled": False}, {"runnable_by": "chosen"}])
def test_it_runs_only_while_its_shared_profile_may(owner, member, profile, change):
    active_set(member, personal := make(member, profile))
    assert launch(member).run.personal_profile == personal
    profile_update(owner, profile, change)
    with pytest.raises(Forbidden):
        start(member)
    run = launch(member).run
    assert "personal profile is no longer your active profile" in run.plan["warnings"][0]
    assert "Zebra" not in Api(owner).get(f"/runs/{run.pk}").text
    assert Api(member).post("/me/profiles", {"name": "B", "based_on": "helper"}).status_code == 409
    assert "Cannot run" in text(Pages(member).get("profiles"), "[aria-labelledby=my-profiles]")


def test_nobody_else_sees_it(owner, member, profile, api, pages):
    personal = personal_profile_create(
        member, profile, {"name": "Zebra", "prompt": "Talk of zebras."}, png=picture()
    )
    personal_profile_update(member, personal, {"name": "Zebra two"})
    run = start(member).run
    assert "as Zebra two" in text(Pages(member).get("run", run.pk), "#run-summary")
    assert "as a personal profile" in text(pages.get("run", run.pk), "#run-summary")
    seen = [
        *(pages.get(route) for route in ("profiles", "runs", "audit", "usage", "run_new")),
        pages.get("run", run.pk),
        *(api.get(path) for path in ("/profiles", "/me/profiles", "/runs", f"/runs/{run.pk}")),
    ]
    for response in seen:
        assert response.status_code == 200
        assert "zebra" not in response.text.lower()
    assert "zebra" not in str(list(owner.workspace.audit_events.values())).lower()
    for route in ("personal_profile", "personal_profile_avatar", "personal_profile_delete"):
        assert pages.get(route, personal.pk).status_code == 404
    assert api.delete("/me/profiles/zebra").status_code == 404
    refusals = [api.post("/runs", {"profile": name}) for name in ("me/zebra", "me/nothing")]
    assert {(each.status_code, each.text) for each in refusals} == {(403, refusals[0].text)}


def test_a_slug_clashes_only_among_ones_own(owner, member, profile):
    shared = make_profile(owner, "Zebra")
    mine, theirs = make(member, profile), make(owner, profile)
    assert (mine.slug, theirs.slug, make(member, profile).slug) == ("zebra", "zebra", "zebra-2")
    assert start(member, "zebra").run.profile == shared
    reply = line_execute(member, "run claude --profile me/zebra -p Go", Source.TERMINAL)
    assert (reply.run.profile, reply.run.personal_profile) == (profile, mine)
    with pytest.raises(Forbidden, match="Did you mean “me/zebra-2”"):
        line_execute(member, "run claude --profile zebra-2 -p Go", Source.TERMINAL)
    for source in (Source.SCHEDULE, Source.AUTOMATION, Source.TOOL, Source.DELEGATION):
        with pytest.raises(Forbidden):
            start(member, source=source)
    assert Api(member).patch("/me/profiles/zebra-2", {"slug": "zebra"}).status_code == 422


@pytest.mark.parametrize(
    "values",
    [{"require_review": False}, {"autonomy_level": "autonomous"}, {"name": " "}, {"slug": "a/b"},
     {"color": "red"}, {"native_tools": ["sudo"]}, {"capability_allowlist": ["all"]},
     {"prompt": "x" * 70_000}, {"prompt": "\x00"}, {"model": "nonesuch"}, {"name": None}],
    ids=lambda values: next(iter(values)),
)  # fmt: skip
def test_what_it_cannot_hold_is_refused_by_name(api, values):
    response = api.post("/me/profiles", {"name": "Zebra", "based_on": "coder"} | values)
    assert response.status_code == 422
    assert next(iter(values)) in response.text
    assert not PersonalProfile.objects.exists()


def test_there_is_a_limit_for_each_person(owner, member, profile):
    for _ in range(MOST_PER_PERSON):
        make(member, profile)
    refused = Api(member).post("/me/profiles", {"name": "More", "based_on": "helper"})
    assert (refused.status_code, "20 profiles" in refused.text) == (409, True)
    assert make(owner, profile).slug == "zebra"


def test_its_runs_follow_an_edit_and_stop_at_its_deletion(server, owner, member):
    add_skills(owner, "alpha", "beta")
    shared = make_profile(owner, **WIDE)
    kept = ["task.create", "task.list", "schedule.create"]
    personal = make(member, shared, capability_allowlist=kept, visible_skills=["alpha"])
    running, queued = start(member), start(member, queue=True).run
    with connected(server, running.token) as agent:
        assert [skill["name"] for skill in agent.result("skill.list")["skills"]] == ["alpha"]
        assert agent.refusal("skill.read", name="beta")
        child = Run.objects.get(pk=agent.result("task.create", prompt="Go")["id"])
        schedule = {"name": "daily", "prompt": "Go", "cron": "0 9 * * *"}
        assert "more access" in agent.refusal("schedule.create", **schedule)
        agent.result("task.list")
        personal_profile_update(member, personal, {"capability_allowlist": []})
        assert "left out by the personal profile" in agent.refusal("task.list")

    personal_profile_delete(member, personal)
    assert post(server, running.token).status_code == 403
    assert Claimant(owner).claim()["id"] == child.pk
    queued.refresh_from_db()
    assert (queued.status, "has been deleted" in queued.status_reason) == ("failed", True)
    assert child.plan["skills"] == ["alpha"]
    assert "project.list" not in child.plan["tools"]
    assert not access_now(child).skills.allows("beta")


def test_work_for_another_profile_keeps_its_narrowing_but_not_its_words(server, owner, member):
    make_profile(owner, "Target", **WIDE, allow_as_subagent=True, allow_as_handoff_target=True)
    shared = make_profile(owner, **WIDE, can_delegate=True, can_hand_off=True)
    kept = ["agent.delegate", "agent.handoff"]
    make(member, shared, prompt="Talk of zebras.", capability_allowlist=kept, native_tools=["read"])
    with connected(server, (launched := start(member)).token) as agent:
        task = {"id": "a", "profile": "target", "instructions": "Go"}
        agent.result("agent.delegate", tasks=[task])
        agent.result("agent.handoff", profile="target", message="Go")
    delegated, handed_off = launched.run.children.all()
    for child in (delegated, handed_off):
        assert (child.plan["native_tools"], "task.list" in child.plan["tools"]) == (["read"], False)
        assert "zebra" not in str(child.plan).lower()


def test_a_follow_up_keeps_it_through_a_rename_and_never_outlives_it(member, profile):
    personal, theirs = make(member, profile, native_tools=[]), Api(member)
    run = start(member).run
    theirs.post(f"/runs/{run.pk}/finish", {"status": "succeeded"})
    personal_profile_update(member, personal, {"slug": "horse"})
    follow_up = follow_up_queue(member, run.pk, "More")
    assert (follow_up.personal_profile, follow_up.plan["native_tools"]) == (personal, [])
    personal_profile_delete(member, personal)
    make(member, profile, slug="horse")
    with pytest.raises(Forbidden):
        follow_up_queue(member, run.pk, "More")


def test_it_goes_with_its_shared_profile_or_its_person(owner, member, profile, api, pages):
    coder = owner.workspace.profiles.get(slug="coder")
    active_set(member, make(member, profile))
    make(member, coder, "Zebra two")
    profile_customise(owner, coder)
    for shared in (profile, coder):
        dialog = text(pages.get("profile_delete", shared.pk))
        assert ("1 personal profile" in dialog, "Zebra" in dialog) == (True, False)
        profile_delete(owner, shared)
    [warning] = launch(member).run.plan["warnings"]
    assert ("because it was deleted" in warning, "Zebra" in warning) == (True, False)
    assert start(member, "me/zebra-two").run.profile == coder
    api.delete(f"/members/{member.user.email}")
    assert not PersonalProfile.objects.exists()


def test_the_form_offers_what_is_shared_and_asks_before_widening(member, profile):
    pages = Pages(member)
    form = pages.get("personal_profile_new", profile.pk)
    offered = {box["value"] for box in html(form).select(".ticks input")}
    assert {"task.list", "read"} <= offered
    assert offered.isdisjoint({"task.create", "shell", "run.report"})
    pages.submit(form, FORM, which_native_tools="some", native_tools="read")
    personal = PersonalProfile.objects.get()
    assert (personal.handle, personal.values) == ("me/my-helper", {"native_tools": ["read"]})
    assert 'value="me/my-helper"' in pages.get("run_new").text

    asked = pages.submit(pages.get("personal_profile", personal.pk), FORM, which_native_tools="all")
    assert (asked.status_code, "edit tool" in text(asked)) == (409, True)
