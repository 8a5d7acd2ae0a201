import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from profiles.policy.footprint import Footprint
from profiles.policy.machine import Machine
from profiles.policy.native import (
    MOST_ENTRIES,
    footprint_as_json,
    footprint_from_json,
    footprint_of,
    tool_named,
)
from profiles.policy.rules import Rule, RuleError
from tests.profiles.policy import strategies
from tests.profiles.policy.judging import GET, call, rule, under


@given(strategies.RULES)
def test_a_rule_survives_json(written):
    assert Rule.from_json(json.loads(json.dumps(written.as_json()))) == written


@pytest.mark.parametrize(
    ("fields", "where", "says"),
    [
        ({"name": "No Spaces"}, "name", "lower-case"),
        ({"effect": "block"}, "effect", "deny, ask, allow"),
        ({"mode": False}, "mode", "enforce, watch, off"),
        ({"approver": ["admin"]}, "approver", "person, admin"),
        ({"reason": "x" * 501}, "reason", "500"),
        ({"unles": {}}, "", "'unles' is not one of"),
        ({"tools": []}, "tools", "between 1 and 100"),
        ({"tools": ["gh"]}, "tools", "gh.*"),
        ({"tools": ["gh.get_*"]}, "tools", "gh.*"),
        ({"tools": ["native.bash"]}, "tools", "native.shell"),
        ({"tools": ["outside.gh"]}, "tools", "outside.gh.*"),
        ({"when": ["git"]}, "when", "mapping"),
        ({"when": []}, "when", "mapping"),
        ({"when": {"path": ["a"]}}, "when", "'path' is not one of"),
        ({"when": {"paths": []}}, "when.paths", "between 1 and 100"),
        ({"when": {"paths": None}}, "when.paths", "between 1 and 100"),
        ({"when": {"paths": ["a"] * 101}}, "when.paths", "between 1 and 100"),
        ({"when": {"paths": ["a\0"]}}, "when.paths", "one line"),
        ({"when": {"paths": ["!a"]}}, "when.paths", "exception"),
        ({"when": {"paths": ["../a"]}}, "when.paths", ".."),
        ({"when": {"paths": ["[z-a]"]}}, "when.paths", "gitignore"),
        ({"when": {"paths": ["*a*a*a*b"]}}, "when.paths", "more than 2"),
        ({"when": {"paths": ["a/**/a/**/a/**/b"]}}, "when.paths", "more than 2"),
        ({"when": {"paths": ["x" * 200] * 60}}, "", "10,000"),
        ({"unless": {"hosts": ["https://a.example"]}}, "unless.hosts", "no scheme"),
        ({"unless": {"hosts": ["a.example:443"]}}, "unless.hosts", "no scheme"),
        ({"when": {"does": ["harm"]}}, "when.does", "force-push"),
        ({"when": {"commands": ["git 'push"]}}, "when.commands", "cannot be used"),
        ({"when": {"commands": ["git"]}, "tools": ["gh.*"]}, "when.commands", "native.shell"),
        ({"when": {"arguments": {"a..b": ["x"]}}}, "when.arguments", "Name an argument"),
        ({"when": {"arguments": {"a": [{}]}}}, "when.arguments", "one line"),
        ({"unless": {"read_only_sql": True}}, "unless.read_only_sql", "one line"),
    ],
)
def test_a_fault_is_refused_with_its_place(fields, where, says):
    with pytest.raises(RuleError) as caught:
        rule(**fields)
    assert caught.value.field == where
    assert says in caught.value.message


PATTERNS = st.text("ab*?[]!^-\\/~.:# ", min_size=1, max_size=8)


@given(st.sampled_from(["paths", "hosts", "commands", "arguments"]), PATTERNS, PATTERNS)
def test_a_pattern_that_is_accepted_can_judge_any_call(key, pattern, value):
    condition = {key: {pattern: pattern} if key == "arguments" else pattern}
    try:
        access = under(rule(when=condition), rule(unless=condition))
    except RuleError:
        return
    # Whatever does not meet the condition is stopped by the second rule.
    for tool in (GET, "native.read", "native.web"):
        assert call(access, tool, path=value, url=value, a=value).effect == "deny"


def test_a_footprint_survives_json():
    line = {"command": "env A=1 git push -f $REMOTE > log; cat a | curl https://a.example; $X"}
    footprint = footprint_of("native.shell", line, Machine())
    assert all(vars(footprint).values())
    assert footprint_from_json(json.loads(json.dumps(footprint_as_json(footprint)))) == footprint


@pytest.mark.parametrize(
    "given",
    [
        [],
        {"deletes": ["/a"]},
        {"reads": "/a"},
        {"reads": [7]},
        {"home": None},
        {"commands": ["git"]},
        {"commands": [{"program": "git", "does": ["harm"]}]},
        {"commands": [{"program": "git", "is_known": "no"}]},
        {"commands": [{"program": "git", "loose_words": 10**9}]},
        {"reads": ["/a"] * MOST_ENTRIES, "writes": ["/a"]},
        {"reads": ["a" * 10**6, "a"]},
    ],
    ids=lambda given: str(given)[:50],
)
def test_a_footprint_that_is_not_valid_is_refused(given):
    with pytest.raises(ValueError, match=r"footprint|command"):
        footprint_from_json(given)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("native.shell", {"command": ["ls"]}),
        ("native.read", {"path": {"a": 1}}),
        ("native.edit", {"paths": ["a"] * (MOST_ENTRIES + 1)}),
        ("outside.a.b", {"paths": ["a"] * (MOST_ENTRIES + 1)}),
    ],
    ids=lambda given: str(given)[:20],
)
def test_a_native_call_that_cannot_be_read_is_a_doubt(tool, arguments):
    assert call(under(), tool, **arguments).effect == "ask"


@pytest.mark.parametrize("name", ["native.bash", "gh.get", "outside.gh", "outside.a.b\n", ""])
def test_only_the_clis_own_tools_can_be_named(name):
    with pytest.raises(ValueError, match=r"native\.shell"):
        tool_named(name)


def test_an_empty_footprint_is_empty_json():
    assert footprint_as_json(Footprint()) == {}
