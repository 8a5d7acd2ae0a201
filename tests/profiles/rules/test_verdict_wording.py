from itertools import product

import pytest

from agentsettings.common.autonomy import Axis, Effect, Level
from capabilities.tools import Tier, Tool
from profiles.policy import Access
from profiles.policy.access import Limit
from profiles.rules.verdicts import in_plain_words
from profiles.rules.wording import sentence
from tests.profiles.policy.judging import PUT, call, rule, shell, under


def test_a_page_words_a_reason_and_the_verdict_keeps_its_own_text():
    native = shell(under(autonomy=Level.TRUSTED), "ls").rule
    assert native == "native tool; trusted autonomy (workspace) says allow for native"
    assert in_plain_words(native) == (
        "The workspace's autonomy level, Trusted, allows edits and shell commands."
    )
    overridden = under(grants_origin="the profile", overrides={Axis.OPS: Effect.ASK})
    assert in_plain_words(call(overridden, PUT).rule) == (
        "Granted as supacloud.full by the profile. An override on the profile asks about ops calls."
    )
    assert in_plain_words(call(under(rule(name="no")), PUT).rule) == (
        "The rule no refuses this call."
    )


def test_the_wording_keeps_up_with_the_policy():
    tools = [
        Tool("gh.do", tier, server_id=1, destructive=destructive, beside_agent=beside)
        for tier, destructive, beside in product(Tier, (False, True), (False, True))
    ]
    accesses = [
        Access(),
        under(limits=(Limit("the project overlay", frozenset(), frozenset()),)),
        *(under(autonomy=level) for level in Level),
        *(under(overrides=dict.fromkeys(Axis, effect)) for effect in Effect),
        *(under(rule(effect, "gh.do"), autonomy=Level.SUPERVISED) for effect in Effect),
    ]
    reasons = {call(access, tool).rule for access, tool in product(accesses, tools)}
    reasons |= {shell(access, "ls").rule for access in accesses}
    reasons |= {call(access, "native.read", path="a").rule for access in accesses}
    assert [reason for reason in reasons if in_plain_words(reason) == reason] == []


@pytest.mark.parametrize(
    "text", ["", "the workspace is paused: {origin}; native tool", "native tool; something new"]
)
def test_other_text_is_left_alone(text):
    assert in_plain_words(text) == text


def test_a_rule_names_tiers_in_words():
    tiers = rule(tools=["supacloud.ops.*", "supacloud.deploy.*"])
    assert sentence(tiers) == "Refuse a call to any ops or deploy tool."
