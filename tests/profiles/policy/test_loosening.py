import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiles.policy import gains
from profiles.policy.rules import Rule, rule_gains
from profiles.policy.widening import common_calls
from tests.profiles.policy import strategies
from tests.profiles.policy.judging import GET, PUT, rule, under

ASKS = {
    "effect": "ask",
    "tools": ["gh.put", "native.read"],
    "when": {"paths": ["*.pem", "*.key", "!ca.pem"]},
    "unless": {"arguments": {"owner": ["acme", "acme-labs"]}},
}
LOST = ["calls that the rule r asks about"]


@pytest.mark.parametrize(
    "change",
    [
        {"effect": "deny"},
        {"tools": ["gh.*", "native.read"]},
        {"tools": ["*"]},
        {"when": {}},
        {"when": {"paths": ["*.key", "*.pem", "*.p12"]}},
        {"when": {"paths": ["*.pem", "!ca.pem", "*.key"]}},
        {"unless": {}},
        {"unless": {"arguments": {"owner": ["acme"], "repo": ["app"]}}},
    ],
    ids=str,
)
def test_tightening_gains_nothing_and_undoing_it_does(change):
    loose, tight = [rule(**ASKS)], [rule(**ASKS | change)]
    assert rule_gains(loose, tight) == []
    assert len(rule_gains(tight, loose)) == 1


@pytest.mark.parametrize(
    ("change", "gained"),
    [
        ({"name": "renamed", "reason": "Why."}, []),
        ({"mode": "watch"}, LOST),
        ({"mode": "off"}, LOST),
        ({"project": "web"}, LOST),
        ({"profile": "coder"}, LOST),
        ({"approver": "person"}, ["calls that the rule r asks about, without an admin"]),
        ({"effect": "allow"}, [*LOST, "calls that the rule r allows, without asking"]),
    ],
)
def test_what_a_change_gains(change, gained):
    assert rule_gains([rule(**ASKS)], [rule(**ASKS | change)]) == gained


def test_naming_the_shell_gains_what_a_line_of_text_can_then_excuse():
    unless = {"arguments": {"command": ["curl *"]}}
    web, both = (rule(tools=tools, unless=unless) for tools in ("native.web", "native.*"))
    assert rule_gains([web], [both]) == ["calls that the rule r refuses"]


def test_adding_and_deleting_rules():
    deny, allow = rule(), rule("allow")
    assert rule_gains([deny], []) == ["calls that the rule r refuses"]
    assert rule_gains([deny], [rule("ask")]) == ["calls that the rule r refuses, by asking"]
    assert rule_gains([], [allow]) == ["calls that the rule r allows, without asking"]
    assert rule_gains([], [deny]) == rule_gains([allow], []) == []
    assert rule_gains([rule(mode="watch")], [rule("allow", mode="off")]) == []


def test_giving_an_allowed_command_paths_lets_it_write_there():
    before = rule("allow", when={"commands": "cat"})
    assert rule_gains([before], [rule("allow", when={"commands": "cat", "paths": "/docs/"})])


@pytest.mark.parametrize("tool", ["native.shell", "gh.put"])
def test_a_profile_gains_by_escaping_a_rule_only_if_it_has_the_tool(tool):
    bound = under(rule(tools=tool, when={"paths": "*.pem"}, profile="coder"))
    assert gains(bound, under(), [GET, PUT]) == ["calls that the rule r refuses"]
    assert gains(bound, under(grants=("gh.get",), native_tools=("read",)), [GET, PUT]) == []
    alike = under(rule(tools=tool, when={"paths": "*.pem"}, profile="tester"))
    assert gains(bound, alike, [GET, PUT]) == []


def test_a_pause_hides_no_gain():
    assert gains(under(grants=(), paused="Why"), under(paused="Why"), [GET])[0] == "gh.get"


def test_the_calls_that_two_profiles_share_are_bound_by_the_rules_of_both():
    one = under(rule(when={"paths": "*.pem"}), rule("allow", name="fine"))
    other = under(rule("ask", when={"paths": "*.key"}))
    common = common_calls(one, other)
    assert gains(one, common, [PUT]) == gains(other, common, [PUT]) == []


def ease(verdict):
    """Higher for a call that gets through more easily."""
    if verdict.effect != "ask":
        return {"deny": 0, "allow": 4}[verdict.effect]
    return 3 if verdict.by_level else 2 if verdict.approver == "person" else 1


@given(strategies.RULES, st.sampled_from(list(strategies.FIELDS)), st.data())
def test_no_call_gets_easier_unless_a_gain_is_reported(before, field, data):
    after = Rule.from_json(before.as_json() | {field: data.draw(strategies.FIELDS[field])})
    for old, new in ((before, after), (after, before)):
        pairs = zip(strategies.verdicts([old]), strategies.verdicts([new]), strict=True)
        assert rule_gains([old], [new]) or all(ease(now) <= ease(was) for was, now in pairs)
