import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsettings.common.autonomy import Axis, Effect, Level
from profiles.policy import Access, Limit, decide
from profiles.policy.portable import access_as_json, access_from_json
from profiles.policy.rules import RuleSet
from tests.profiles.policy import strategies
from tests.profiles.policy.judging import NATIVES, call

SOME_NATIVES = st.frozensets(st.sampled_from(NATIVES), min_size=2)
AXES, ORIGINS = st.sampled_from(Axis), st.sampled_from(["profile", "project"])
ACCESSES = st.builds(
    Access,
    autonomy=st.sampled_from(Level),
    autonomy_origin=ORIGINS,
    overrides=st.dictionaries(AXES, st.sampled_from(Effect)),
    override_origins=st.dictionaries(AXES, ORIGINS),
    interactive_approvals=st.booleans(),
    native_tools=SOME_NATIVES.map(sorted).map(tuple),
    limits=st.lists(st.builds(Limit, ORIGINS, st.none(), st.none() | SOME_NATIVES), max_size=2),
    rules=st.lists(strategies.RULES, max_size=3).map(RuleSet),
    paused=st.sampled_from(["", "", "", "An incident"]),
)


def verdicts(access):
    in_the_shell = [decide(access, *each) for each in strategies.calls() if each[0].native]
    others = ["native.read", "native.edit", "native.web", "native.other", "outside.gh.put"]
    arguments = {"path": "docs/a.pem", "url": "https://rival.example", "owner": "acme"}
    return in_the_shell + [call(access, tool, **arguments) for tool in others]


@given(ACCESSES)
def test_a_machine_reaches_the_servers_verdicts(access):
    carried = access_from_json(json.loads(json.dumps(access_as_json(access))))
    assert verdicts(carried) == verdicts(access)


@pytest.mark.parametrize(
    "damage",
    [{"curfew": 22}, {"autonomy": "total"}, {"rules": [{}]}, {"limits": [{}]}, {"overrides": 3}],
)
def test_what_cannot_be_enforced_whole_is_refused(damage):
    with pytest.raises(ValueError, match=r"."):
        access_from_json(access_as_json(Access()) | damage)
