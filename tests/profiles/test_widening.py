"""What counts as more access, whichever service makes the change."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given

from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_named,
    project_update,
    workspace_update,
)
from capabilities.mcps.services import server_disable, server_enable, server_save, tool_update
from capabilities.models import Script
from profiles.access.changes import noticing
from profiles.access.stored import DECIDING
from profiles.overlays.services import overlay_delete, overlay_update
from profiles.policy.widening import common_calls, gains
from profiles.rules.services import rule_create
from profiles.services.editing import Attachments, profile_duplicate, profile_update
from profiles.services.lifecycle import profile_delete, profile_promote
from profiles.services.warnings import warnings_for
from tests.profiles.test_policy import TOOLS, accesses
from tests.support.cast import launch, make_profile

VISUAL = {"kind": "visual_verify"}
BASE = {
    "capability_allowlist": ["task.create", "agent.delegate", "agent.handoff"],
    "can_delegate": True,
    "can_hand_off": True,
    "allow_as_subagent": True,
}
# A setting, a tight value, a loose one, and something that going from one to the other gains.
LOOSENINGS = [
    ("enabled", False, True, "being enabled"),
    ("capability_allowlist", ["task.list"], ["task.list", "task.get"], "task.get"),
    ("capability_allowlist", ["task.list"], ["task.list", "later.*"], "any future tool"),
    ("script_allowlist", [], None, "every script"),
    ("native_tools", ["read"], ["read", "shell"], "own shell tool"),
    ("visible_skills", [], ["tidy"], "the skill tidy"),
    ("denied_skills", ["tidy"], [], "the skill tidy"),
    ("skill_chars_per_call", 10, None, "per call"),
    ("skill_chars_per_run", 10, None, "per run"),
    ("memory_policy", {"read_kinds": []}, {"read_kinds": ["episodic"]}, "episodic memories"),
    ("allow_memory_create", False, True, "memories without review"),
    ("require_review", True, False, "without a review"),
    ("pre_flight_checks", [{"kind": "readiness_guard"}], [], "readiness_guard check"),
    ("post_flight_checks", [{"kind": "gate_summary"}], [], "gate_summary check"),
    ("post_flight_checks", [VISUAL], [], "visual checks"),
    ("post_flight_checks", [VISUAL], [VISUAL | {"judge_threshold": 0}], "visual checks"),
    ("post_flight_checks", [VISUAL | {"capture_routes": ["/", "/pay"]}], [VISUAL], "of /pay"),
    ("timeout_minutes", 5, None, "longer timeout"),
    ("max_tool_calls", 5, 6, "more tool calls"),
    ("monthly_token_cap", 5, None, "tokens a month"),
    ("monthly_cost_cap_usd", 5.0, 5.5, "cost a month"),
    ("ops_per_task", 5, None, "ops budget"),
    ("ops_per_hour", None, 31, "ops budget"),
    ("autonomy_level", "supervised", None, "task.create, without asking"),
    ("autonomy_overrides", {"ops": "deny"}, {"ops": "ask"}, "task.create"),
    ("required_worker_groups", ["sandbox"], None, "runners outside sandbox"),
    ("runnable_by", "chosen", "everyone", "runs by every member"),
    ("can_delegate", False, True, "agent.delegate"),
    ("max_concurrent_children", 1, 2, "subagents at once"),
    ("max_children_per_run", 1, 2, "more subagents"),
    ("allow_as_subagent", False, True, "work delegated by any profile"),
    ("can_hand_off", False, True, "agent.handoff"),
    ("max_handoff_depth", 1, 2, "more hand-offs in a row"),
    ("allow_as_handoff_target", False, True, "work handed off by any profile"),
    ("subagent_only", True, False, "direct launches"),
    ("allowed_callers", ["coder"], ["coder", "planner"], "work delegated by planner"),
    ("file_roots", {"plan": "hidden"}, {"plan": "visible"}, "reading run files in plan/"),
]


def gained(actor, service, *args, **values):
    """What each one gains, by name."""
    with noticing(actor) as widening:
        service(actor, *args, **values)
    return {name: what for who, what in widening.groups for name in who}


@pytest.fixture
def wiki(owner):
    server = server_save(owner, name="wiki", config={"command": "none"}, enabled=True)
    server.tools.create(name="erase", tier="ops", destructive=True, definition={})
    return server


def test_every_setting_is_harmless_or_has_a_way_to_widen():
    assert {name for name, *_ in LOOSENINGS} == set(DECIDING)


@pytest.mark.parametrize(("name", "tight", "loose", "gain"), LOOSENINGS)
def test_loosening_widens_and_tightening_does_not(owner, name, tight, loose, gain):
    profile = make_profile(owner, **BASE | {name: tight})
    assert gain in "; ".join(gained(owner, profile_update, profile, {name: loose})["Helper"])
    assert gained(owner, profile_update, profile, {name: tight}) == {}


@pytest.mark.parametrize(
    ("grant", "gain"),
    [
        ("script.run", "destructive calls to script.run in the ops tier, without asking"),
        ("later.*", "destructive calls, without asking, under later.*"),
    ],
)
def test_autonomy_counts_for_calls_that_no_listed_tool_stands_for(owner, grant, gain):
    profile = make_profile(owner, capability_allowlist=[grant])
    change = {"autonomy_overrides": {"destructive": "allow"}}
    assert gained(owner, profile_update, profile, change) == {"Helper": [gain]}


@given(accesses, accesses)
def test_an_audit_of_a_proposal_gains_nothing_over_either_side(now, proposed):
    common = common_calls(now, proposed)
    assert gains(now, common, TOOLS) == gains(proposed, common, TOOLS) == []


def test_choosing_another_person_widens(owner, member):
    profile = make_profile(owner, runnable_by="chosen")
    chosen = Attachments(chosen_people=[member.user.pk])
    assert gained(owner, profile_update, profile, {}, attachments=chosen) == {
        "Helper": ["runs by member@example.com"]
    }
    assert gained(owner, profile_duplicate, profile) == {}


def test_renaming_a_replacement_brings_back_a_built_in_that_may_do_more(owner):
    own = make_profile(owner, "Coder", native_tools=["read"])
    found = gained(owner, profile_update, own, {"slug": "careful"})
    assert "the CLI's own shell tool" in found["Runs that name coder"]


def test_a_gain_in_one_project_alone_counts(owner):
    project_create(owner, name="free", autonomy_level="autonomous")
    profile = make_profile(owner, capability_allowlist=["task.cancel"], autonomy_level="trusted")
    assert gained(owner, profile_update, profile, {"autonomy_level": None}) == {
        "Helper": ["task.cancel, without asking"]
    }


def test_emptying_an_allowlist_can_widen(owner):
    profile_promote(owner, make_profile(owner, "Wide", capability_allowlist=["task.create"]))
    narrow = make_profile(owner, "Narrow", capability_allowlist=["supacloud.*"])
    change = {"capability_allowlist": []}
    assert gained(owner, profile_update, narrow, change) == {"Narrow": ["task.create"]}


def test_what_any_heir_of_the_default_gains_counts(owner):
    default = profile_promote(owner, make_profile(owner, capability_allowlist=["task.list"]))
    make_profile(owner, "A")
    make_profile(owner, "B", can_delegate=True)
    change = {"capability_allowlist": ["agent.delegate"]}
    assert gained(owner, profile_update, default, change) == {"B": ["agent.delegate"]}


def test_promoting_a_profile_without_the_defaults_review_widens(owner, profile):
    profile_promote(owner, make_profile(owner, "Careful", require_review=True))
    assert gained(owner, profile_promote, profile) == {
        "Runs that name no profile": ["ending without a review"]
    }


def test_a_new_profile_and_a_new_name_gain_nothing(owner):
    assert gained(owner, make_profile, "Wide", capability_allowlist=["supacloud.full"]) == {}
    caller = make_profile(owner, "Caller")
    make_profile(owner, "Callee", allow_as_subagent=True, allowed_callers=["caller"])
    assert gained(owner, profile_update, caller, {"slug": "renamed"}) == {}


def test_a_workspaces_autonomy_is_judged_by_kind_of_call(owner):
    assert gained(owner, workspace_update, autonomy_level="autonomous") == {
        "Runs in this workspace": [
            "destructive calls, without asking",
            "scaffold calls, without asking",
        ]
    }
    assert gained(owner, workspace_update, autonomy_level="observe", name="Renamed") == {}


def test_lifting_an_override_frees_a_profile_that_has_its_own_level(owner):
    workspace_update(owner, autonomy_level="observe", autonomy_overrides={"scaffold": "deny"})
    make_profile(owner, autonomy_level="autonomous")
    assert gained(owner, workspace_update, autonomy_overrides=None) == {
        "Runs in this workspace": ["scaffold calls"]
    }


@pytest.mark.parametrize(
    ("name", "tight", "loose", "gain"),
    [
        ("autonomy_level", "supervised", None, "ops calls, without asking"),
        ("autonomy_overrides", {"native": "deny"}, None, "the CLI's own shell tool"),
        ("required_worker_groups", ["sandbox"], None, "runners outside sandbox"),
        ("trusted", False, True, "settings from the project's checkout"),
    ],
)
def test_loosening_a_project_widens(owner, name, tight, loose, gain):
    assert gained(owner, project_create, name="web", **{name: tight}) == {}
    assert gain in gained(owner, project_update, "web", **{name: loose})["Runs in the project web"]


@pytest.mark.parametrize("is_personal", [True, False])
def test_removing_an_overlay_widens_unless_its_profile_goes_too(owner, profile, is_personal):
    project = None if is_personal else project_named(owner, "default")
    narrow = {"native_tools": ["read"]}
    assert gained(owner, overlay_update, profile, project, narrow) == {}
    [found] = gained(owner, overlay_delete, profile, project).values()
    assert found == ["the CLI's own edit tool"]
    overlay_update(owner, profile, project, narrow)
    assert gained(owner, profile_delete, profile) == {}


def test_a_tools_tier_names_who_gains_it(owner, wiki):
    make_profile(owner, "Stranger", capability_allowlist=["task.list"])
    found = gained(owner, tool_update, "wiki", "erase", {"tier": "read"})
    assert found["Every run that may call it"] == ["wiki.erase in the read tier, down from ops"]
    assert found["The floor"] == found["Reviewer"] == ["wiki.erase"]
    assert "Stranger" not in found


def test_a_higher_tier_widens_only_for_those_who_hold_it(owner, wiki):
    assert gained(owner, tool_update, "wiki", "erase", {"tier": "scaffold"}) == {}
    make_profile(owner, "Shipper", capability_allowlist=["supacloud.deploy.*"])
    change = {"tier": "deploy"}
    assert gained(owner, tool_update, "wiki", "erase", change) == {"Shipper": ["wiki.erase"]}


def test_a_new_tier_can_take_a_tool_from_under_a_rule(owner, wiki):
    make_profile(owner, "Editor", capability_allowlist=["wiki.*"])
    rule = {"name": "not-home", "effect": "deny", "when": {"arguments": {"page": ["Home"]}}}
    rule_create(owner, rule | {"tools": ["supacloud.ops.*"]})
    assert gained(owner, tool_update, "wiki", "erase", {"tier": "scaffold"}) == {
        "Editor": ["for wiki.erase, calls that the rule not-home refuses"]
    }


def test_enabling_a_server_widens_and_disabling_does_not(owner, wiki):
    assert gained(owner, server_disable, "wiki") == {}
    assert gained(owner, server_enable, "wiki") == {"Coder": ["wiki.erase"]}


def test_a_bulk_update_that_no_service_made_is_noticed(owner):
    Script.objects.create(workspace=owner.workspace, name="ship", body="true", tier="deploy")
    make_profile(owner, "Held", capability_allowlist=["supacloud.ops.*"], script_allowlist=[])
    assert gained(owner, lambda _: Script.objects.update(tier="ops")) == {
        "Every run that may call it": ["the script ship in the ops tier, down from deploy"],
        "Coder": ["the script ship"],
    }


def test_a_change_to_anything_else_costs_no_more_than_a_look_at_the_workspace(owner, profile):
    with CaptureQueriesContext(connection) as plain:
        launch(owner, profile)
    with CaptureQueriesContext(connection) as noticed:
        gained(owner, launch, profile)
    assert len(noticed) <= len(plain) + 3


def test_the_deploy_grant_matches_deploy_scripts(owner):
    assert warnings_for(make_profile(owner, capability_allowlist=["supacloud.deploy.*"])) == []
