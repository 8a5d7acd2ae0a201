from dataclasses import replace
from itertools import permutations

import pytest

from agentsettings.common.autonomy import Axis, Effect, Level
from capabilities.tools import Kind, Tier, Tool
from profiles.policy import Attempt, decide, natives_offered, offered
from profiles.policy.rules import RuleSet, replay
from tests.profiles.policy.judging import GET, PUT, call, rule, shell, under

SUPERVISED = {"autonomy": Level.SUPERVISED}
DEPLOY = Tool("gh.ship", Tier.DEPLOY, server_id=1)
WIPE = Tool("gh.wipe", Tier.OPS, server_id=1, destructive=True)
ALLOW, BY_PERSON = rule("allow", name="fine"), rule("ask", name="mine", approver="person")
BY_ADMIN, DENY = rule("ask", name="theirs"), rule(name="never", reason="Not here.")


@pytest.mark.parametrize("count", range(1, 5))
def test_the_strictest_rule_wins_in_any_order(count):
    rules = [ALLOW, BY_PERSON, BY_ADMIN, DENY][:count]
    for order in permutations(rules):
        verdict = call(under(*order, **SUPERVISED), PUT)
        assert (verdict.rule_name, verdict.effect) == (rules[-1].name, rules[-1].effect)


def test_a_refusal_names_its_rule_and_gives_the_reason():
    verdict = call(under(DENY), GET)
    assert (verdict.rule, verdict.remedy) == ("the rule never says deny", "Not here.")


@pytest.mark.parametrize(
    ("tool", "fields", "effect"),
    [
        (PUT, SUPERVISED, "allow"),
        (WIPE, SUPERVISED, "allow"),
        (PUT, {"grants": ()}, "deny"),
        (PUT, {"autonomy": Level.OBSERVE}, "deny"),
        (PUT, {"overrides": {Axis.OPS: Effect.ASK}}, "ask"),
        (WIPE, {"overrides": {Axis.OPS: Effect.ASK}, "interactive_approvals": True}, "ask"),
        (DEPLOY, SUPERVISED, "ask"),
        (replace(DEPLOY, destructive=True), {"interactive_approvals": True}, "ask"),
        ("native.edit", {"native_tools": ("read",)}, "deny"),
    ],
)
def test_allow_waives_only_the_levels_ask(tool, fields, effect):
    assert call(under(ALLOW, **SUPERVISED | fields), tool).effect == effect


def test_a_rules_ask_waits_even_where_the_levels_would_not():
    assert not call(under(**SUPERVISED), PUT).pauses
    verdict = call(under(BY_ADMIN, **SUPERVISED), PUT)
    assert (verdict.pauses, verdict.by_rule, verdict.by_level) == (True, True, False)


@pytest.mark.parametrize(
    ("tool", "fields", "approver"),
    [
        (PUT, {}, "person"),
        (PUT, SUPERVISED, "admin"),
        (DEPLOY, {}, "admin"),
        ("native.edit", SUPERVISED, "person"),
        ("native.edit", {"overrides": {Axis.NATIVE: Effect.ASK}}, "admin"),
    ],
)
def test_a_rule_never_hands_an_admins_decision_to_the_person(tool, fields, approver):
    assert call(under(BY_PERSON, **fields), tool).approver == approver


def test_a_doubt_asks_the_person_and_no_allow_waives_it():
    verdict = shell(under(ALLOW, **SUPERVISED), "$TOOL --all")
    assert (verdict.effect, verdict.approver, verdict.by_rule) == ("ask", "person", True)
    assert shell(under(rule(when={"paths": ".env"})), "$TOOL; cat .env").effect == "deny"


def test_a_watched_rule_only_says_what_it_would_have_done():
    rules = [rule(e, name=e, mode="watch") for e in ("deny", "ask", "allow")]
    access = under(*rules, rule(name="idle", mode="off"), **SUPERVISED)
    verdict = call(access, PUT)
    assert (verdict.effect, verdict.by_level, verdict.rule_name) == ("ask", True, "")
    assert verdict.watched == (("deny", "deny"), ("ask", "ask"), ("allow", "allow"))
    assert offered(access, [PUT]) == [PUT]


def test_only_a_deny_with_no_condition_hides_a_tool():
    access = under(
        rule(tools=["gh.put", "native.web"]), rule(tools="gh.get", unless={"hosts": "a.example"})
    )
    assert offered(access, [GET, PUT]) == [GET]
    assert natives_offered(access) == ["read", "edit", "shell"]


def test_a_rule_on_destructive_tools_shows_before_any_call():
    access = under(rule("ask", when={"does": ["destructive-tool", "drop-table"]}))
    assert [decide(access, tool).effect for tool in (WIPE, PUT)] == ["ask", "allow"]
    assert [call(access, tool).effect for tool in (WIPE, PUT)] == ["ask", "allow"]


def test_a_pause_refuses_every_call_and_hides_no_tool():
    access = under(ALLOW, paused="An incident")
    for tool in (GET, Tool("run.report", Tier.BASELINE), "native.other", "outside.a.b"):
        verdict = call(access, tool)
        assert (verdict.effect, verdict.rule) == ("deny", "the workspace is paused: An incident")
    assert offered(access, [GET]) == [GET]


TOOLS = {
    "get": GET,
    "put": PUT,
    "prompt": Tool("gh.prompts/get", Tier.READ, server_id=1, kind=Kind.PROMPT),
    "named-only": Tool("vault.put", Tier.OPS, server_id=2, named_only=True),
    "stored-native": Tool("native.read", Tier.READ, server_id=3),
    "stored-outside": Tool("outside.gh.get", Tier.READ, server_id=4),
    "read": "native.read",
    "other": "native.other",
    "by-hand": "outside.GH.get",
}


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("*", " ".join(TOOLS)),
        ("GH.Get", "get"),
        ("gh.*", "get put prompt"),
        ("supacloud.ops.*", "put named-only"),
        ("supacloud.full", "get put prompt named-only stored-native stored-outside"),
        ("native.read", "read"),
        ("native.*", "read other"),
        ("outside.*", "by-hand"),
        ("outside.gh.*", "by-hand"),
        ("outside.gh.get", "by-hand"),
        ("mcp:native.read", "stored-native"),
        ("mcp:outside.*", "stored-outside"),
    ],
)
def test_what_an_entry_of_tools_covers(entry, covered):
    access = under(rule(tools=entry), grants=("supacloud.full", "vault.*"))
    assert [
        n for n, tool in TOOLS.items() if call(access, tool).effect == "deny"
    ] == covered.split()


def test_a_stored_server_called_native_still_needs_its_grant():
    assert call(under(grants=()), TOOLS["stored-native"]).effect == "deny"


def test_rules_are_narrowed_to_a_project_and_a_profile():
    scopes = {"all": {}, "web": {"project": "web"}, "coder": {"profile": "coder"}}
    scopes["both"] = scopes["web"] | scopes["coder"]
    rules = RuleSet(rule(name=name, **scope) for name, scope in scopes.items())
    assert [each.name for each in rules.within("web", "judge")] == ["all", "web"]
    assert [each.name for each in rules.within("", "coder")] == ["all", "coder"]


@pytest.mark.parametrize("effect", ["deny", "ask", "allow"])
def test_a_rule_is_replayed_as_if_it_were_enforced(effect):
    draft = rule(effect, mode="off", when={"arguments": {"owner": "rival"}})
    assert replay(draft, GET, Attempt({"owner": "rival"})) == effect
    assert replay(draft, GET, Attempt({"owner": "acme"})) is None
