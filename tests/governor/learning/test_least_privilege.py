from random import Random

import pytest
from django.core.cache import cache

from capabilities.inventory import builtin_tools
from capabilities.tools import Kind, Tier, Tool
from governor.inbox.models import Decision
from governor.learning import least_privilege
from governor.learning.least_privilege import (
    narrowings,
    propose_narrowing,
    unused_grants,
    with_narrowed,
    without,
)
from profiles.policy import Access, decide, gains, grants
from profiles.services.editing import profile_update
from profiles.services.lifecycle import profile_promote
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile
from tests.support.pages import text
from tests.support.upstreams import offer, tool

WIKI = [
    Tool("wiki.Edit", Tier.OPS),
    Tool("wiki.find", Tier.READ),
    Tool("wiki.odd name", Tier.OPS),
    Tool("wiki.resources", Tier.OPS),
    Tool("wiki.resources", Tier.READ, kind=Kind.RESOURCES),
    Tool("wiki.prompts/review", Tier.READ, kind=Kind.PROMPT),
]


@pytest.fixture
def profile(owner, monkeypatch):
    monkeypatch.setattr(least_privilege, "LEAST_RUNS", 2)
    return make_profile(owner, capability_allowlist=["task.list", "task.create", "memory.search"])


def use(owner, profile, tool, runs=2, calls=50):
    for _ in range(runs):
        log_calls(launch(owner, profile).run, tool, calls)


def proposed():
    return [each.payload["values"]["capability_allowlist"] for each in Decision.objects.pending()]


@pytest.mark.parametrize(("runs", "calls"), [(1, 100), (2, 49)])
def test_a_short_history_proposes_nothing(owner, profile, runs, calls):
    use(owner, profile, "task.list", runs, calls)
    propose_narrowing(profile)
    assert proposed() == []


def test_the_clis_own_calls_are_no_evidence_about_grants(owner, profile):
    use(owner, profile, "native.shell")
    use(owner, profile, "outside.db.query")
    propose_narrowing(profile)
    assert proposed() == []
    use(owner, profile, "task.list")
    propose_narrowing(profile)
    evidence = Decision.objects.get().payload["evidence"]
    assert (evidence["calls"], evidence["impact"]["examined"]) == (100, 100)


def test_a_rejection_holds_until_the_allowlist_changes(owner, api, profile):
    use(owner, profile, "task.list")
    propose_narrowing(profile)
    propose_narrowing(profile)
    assert proposed() == [["task.list"]]
    api.post(f"/decisions/{Decision.objects.get().pk}/reject")
    propose_narrowing(profile_update(owner, profile, {"persona": "New"}))
    profile = profile_update(owner, profile, {"capability_allowlist": ["task.list", "task.get"]})
    propose_narrowing(profile)
    assert proposed() == []
    use(owner, profile, "task.get")
    propose_narrowing(profile)
    assert proposed() == [["task.get"]]


def test_an_outdated_proposal_is_raised_afresh_and_never_empty(owner, api, profile):
    use(owner, profile, "run.context")
    propose_narrowing(profile)
    propose_narrowing(profile_update(owner, profile, {"persona": "New"}))
    api.post(f"/decisions/{Decision.objects.pending().get().pk}/approve")
    assert api.get("/profiles/helper").json()["capability_allowlist"] == ["supacloud.*"]


def test_the_default_keeps_what_its_heirs_use_and_the_preview_stays_current(owner, pages, profile):
    profile, heir = profile_promote(owner, profile), make_profile(owner, "Heir")
    use(owner, profile, "task.list", runs=1)
    use(owner, heir, "memory.search", runs=1)
    propose_narrowing(profile)
    assert proposed() == [["task.list", "memory.search"]]
    assert "blocked none of the last 100 calls" in text(pages.get("inbox"))
    use(owner, heir, "task.create", runs=1, calls=3)
    assert "blocked 3 of the last 103 calls" in text(pages.get("profile_governor", profile.pk))


def test_grants_are_reviewed_once_an_interval(owner, profile):
    least_privilege.review_grants()
    use(owner, profile, "task.list")
    least_privilege.review_grants()
    assert proposed() == []
    cache.clear()
    least_privilege.review_grants()
    assert proposed() == [["task.list"]]


def test_a_tool_that_has_gone_keeps_whatever_may_have_covered_it():
    allowlist = ["wiki.*", "supacloud.ops.*", "task.list"]
    assert unused_grants(allowlist, ["wiki.edit"], []) == ["task.list"]


def test_narrowing_never_widens_and_never_blocks_what_was_called():
    random, tools = Random(0), [*list(builtin_tools.values())[::3], *WIKI]
    for _ in range(500):
        allowlist = random.sample(grants.suggestions(tools), random.randint(1, 6))
        called = random.sample(tools, random.randint(0, 4))
        allowlist, names = [*allowlist, *random.choice([[], ["wiki.*"]])], [t.name for t in called]
        kept = without(allowlist, unused_grants(allowlist, names, tools))
        kept = with_narrowed(kept, narrowings(kept, names, tools))
        before, after = Access(grants=tuple(allowlist)), Access(grants=tuple(kept))
        assert kept
        assert gains(before, after, tools) == []
        assert all(decide(before, t).effect is decide(after, t).effect for t in called)


@pytest.mark.parametrize(
    ("also_granted", "called", "expected"),
    [
        ([], ["wiki.Edit"], ["wiki.Edit"]),
        ([], ["wiki.Edit", "wiki.gone"], ["wiki.Edit", "wiki.gone"]),
        ([], ["wiki.Edit", "wiki.prompts/review"], None),
        ([], ["wiki.Edit", "wiki.resources"], None),
        ([], ["wiki.Edit", "wiki.odd name"], None),
        (["supacloud.read.*"], ["wiki.Edit", "wiki.prompts/review"], ["wiki.Edit"]),
        (["supacloud.read.*"], ["wiki.Edit", "wiki.prompts/gone"], None),
        (["supacloud.full"], ["wiki.Edit"], None),
    ],
)
def test_a_wildcard_stays_if_names_cannot_replace_it(also_granted, called, expected):
    assert narrowings(["wiki.*", *also_granted], called, WIKI).get("wiki.*") == expected


def test_a_wildcard_is_narrowed_to_the_tools_that_were_called(owner, pages, profile):
    offer(owner, "github", [tool("get_issue"), tool("merge")], instructions="Be brief.")
    profile = profile_update(owner, profile, {"capability_allowlist": ["github.*", "task.list"]})
    use(owner, profile, "github.get_issue")
    propose_narrowing(profile)

    shown = text(pages.get("inbox"))
    assert "Under github.* they called only 1 tool. Runs would also lose its instructions." in shown
    assert "blocked none of the last 100 calls" in shown
    # No question about widening comes between.
    assert pages.post("decision", Decision.objects.get().pk, verdict="approve").status_code == 302
    profile.refresh_from_db()
    assert profile.capability_allowlist == ["github.get_issue"]
