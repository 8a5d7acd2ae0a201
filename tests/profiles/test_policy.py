import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsettings.common.autonomy import Axis, Effect, Level
from capabilities.tools import Tier, Tool
from profiles.policy import Access, decide, decide_native, gains, offered
from tests.support.commands import environment

TOOLS = [Tool(f"hub.{tier}", tier) for tier in Tier]
TOOLS += [Tool("hub.wipe", Tier.OPS, destructive=True), Tool("other.Get", Tier.READ)]
BY_NAME = {tool.name: tool for tool in TOOLS}
FULL = ("supacloud.full",)


@pytest.mark.parametrize(
    ("grant", "beyond_baseline"),
    [
        ("supacloud.*", []),
        ("supacloud.read.*", ["hub.read", "other.Get"]),
        ("supacloud.ops.*", ["hub.ops", "hub.wipe"]),
        ("supacloud.deploy.*", ["hub.deploy"]),
        ("other.*", ["other.Get"]),
        ("other.get", ["other.Get"]),
        ("hub.rea", []),
        ("supacloud.full", list(BY_NAME)[1:]),
    ],
)
def test_what_a_grant_covers(grant, beyond_baseline):
    names = [tool.name for tool in offered(Access((grant,)), TOOLS)]
    assert names == ["hub.baseline", *beyond_baseline]


@pytest.mark.parametrize(
    ("level", "effects"),
    [
        (Level.OBSERVE, "deny deny deny deny deny"),
        (Level.SUPERVISED, "ask ask ask ask ask"),
        (Level.TRUSTED, "allow ask ask ask allow"),
        (Level.AUTONOMOUS, "allow allow allow ask allow"),
    ],
)
def test_autonomy_levels(level, effects):
    access = Access(FULL, autonomy=level, interactive_approvals=True, native_tools=("shell",))
    verdicts = [decide(access, BY_NAME[f"hub.{n}"]) for n in ("ops", "wipe", "scaffold", "deploy")]
    verdicts.append(decide_native(access, "shell"))
    assert [verdict.effect for verdict in verdicts] == effects.split()


@pytest.mark.parametrize(
    ("values", "pauses"),
    [
        ({}, False),
        ({"interactive_approvals": True}, True),
        ({"overrides": {Axis.OPS: Effect.ASK}}, True),
    ],
)
@pytest.mark.parametrize("name", ["hub.ops", "hub.wipe"])
def test_approvals_decide_only_whether_a_levels_ask_pauses(values, pauses, name):
    verdict = decide(Access(FULL, autonomy=Level.SUPERVISED, **values), BY_NAME[name])
    assert (verdict.effect, verdict.pauses) == (Effect.ASK, pauses)


@pytest.mark.parametrize("tier", Tier)
@pytest.mark.parametrize(
    ("level", "overrides", "effect"),
    [
        (Level.OBSERVE, {}, Effect.DENY),
        (Level.TRUSTED, {}, Effect.ASK),
        (Level.TRUSTED, {Axis.OPS: Effect.ALLOW, Axis.SCAFFOLD: Effect.ALLOW}, Effect.ASK),
        (Level.AUTONOMOUS, {Axis.DESTRUCTIVE: Effect.DENY}, Effect.DENY),
    ],
)
def test_a_destructive_tool_is_destructive_in_any_tier(tier, level, overrides, effect):
    access = Access(FULL, autonomy=level, overrides=overrides)
    assert decide(access, Tool("hub.wipe", tier, destructive=True)).effect is effect


@pytest.mark.parametrize(
    ("tier", "effect"),
    [("read", "allow"), ("ops", "allow"), ("scaffold", "ask"), ("deploy", "ask")],
)
def test_allowing_destructive_calls_does_not_loosen_their_tier(tier, effect):
    access = Access(FULL, autonomy=Level.TRUSTED, overrides={Axis.DESTRUCTIVE: Effect.ALLOW})
    assert decide(access, Tool("hub.wipe", Tier(tier), destructive=True)).effect == effect


@pytest.mark.parametrize("effect", [Effect.ASK, Effect.DENY])
@pytest.mark.parametrize("name", ["hub.ops", "hub.wipe"])
def test_an_ops_override_always_holds(effect, name):
    access = Access(FULL, autonomy=Level.AUTONOMOUS, overrides={Axis.OPS: effect})
    assert decide(access, BY_NAME[name]).effect is effect


accesses = st.builds(
    Access,
    grants=st.lists(
        st.sampled_from([*BY_NAME, "hub.*", "supacloud.read.*", "supacloud.ops.*", *FULL])
    ).map(tuple),
    autonomy=st.sampled_from(Level),
    overrides=st.dictionaries(st.sampled_from(Axis), st.sampled_from(Effect)),
    interactive_approvals=st.booleans(),
)


@given(accesses, st.sampled_from(TOOLS))
def test_switching_approvals_off_never_changes_an_effect(access, tool):
    on, off = (replace(access, interactive_approvals=value) for value in (True, False))
    assert decide(on, tool).effect is decide(off, tool).effect


@given(accesses, accesses)
def test_a_change_widens_exactly_when_some_verdict_loosens(before, after):
    loosens = any(decide(after, t).effect.exceeds(decide(before, t).effect) for t in TOOLS)
    assert bool(gains(before, after, TOOLS)) == loosens


@given(st.sets(st.from_regex(r"[ab_]{1,4}\.[ab_.: é]{1,4}(x{50}[ab])?", fullmatch=True)))
def test_aliases_are_safe_and_distinct(names):
    aliases = {Tool(name, Tier.READ).alias for name in names}
    assert len(aliases) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,48}", alias) for alias in aliases)


WITHOUT_DJANGO = """
import sys

sys.modules["django"] = None  # Importing it now raises.

from capabilities.tools import Tier, Tool
from profiles.policy import Access, decide

access = Access(grants=("task.create",))
print(*(decide(access, Tool(name, Tier.OPS)).effect for name in ["task.create", "task.cancel"]))
"""


def test_the_policy_decides_without_django():
    command = [sys.executable, "-c", WITHOUT_DJANGO]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("ask deny\n", "")
