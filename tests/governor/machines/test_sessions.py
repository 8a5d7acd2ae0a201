"""A session is a run, held to terms that follow every change."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from agentsettings.workspaces.audit_search import Filters, Search
from agentsettings.workspaces.models import AuditEvent
from agentsettings.workspaces.services.pausing import workspace_pause, workspace_unpause
from agentsettings.workspaces.services.workspaces import (
    project_create,
    project_delete,
    project_update,
    workspace_update,
)
from capabilities.memories.services import memory_create
from capabilities.skills.services import skill_create
from governor.gateway.sessions import Sessions, Unauthenticated
from governor.inbox.models import Decision
from governor.learning.models import Observation
from governor.machines import sessions
from governor.runs.lifecycle.ending import cancel_runs_in_flight, run_cancel
from governor.runs.models import Machine, Run
from governor.runs.usage.caps import usage_this_month
from profiles.choices import RunnableBy
from profiles.overlays.services import overlay_update
from profiles.policy.portable import access_from_json
from profiles.rules.services import rule_create
from profiles.services.active import active_set
from profiles.services.editing import profile_update
from profiles.services.library import model_add
from profiles.services.lifecycle import profile_promote
from tests.profiles.policy.judging import shell
from tests.support.api import Api
from tests.support.cast import make_profile
from tests.support.machines import Simulated
from tests.support.pages import Pages, text

REMOTE = "git@git.example:acme/shop.git"
MILLION = {"input_tokens": 1_000_000, "output_tokens": 0}


@pytest.fixture
def coder(owner):
    return make_profile(owner, "Shopper", persona="Mind the shop.", native_tools=["read", "shell"])


@pytest.fixture
def shop(owner, coder):
    repository = "https://git.example/acme/shop"
    return project_create(owner, name="shop", repository=repository, profile=coder)


def begin(laptop, **fields):
    session = laptop.start(**{"remote": REMOTE} | fields)
    laptop.check_in()
    return session, Run.objects.get(pk=laptop.standings[session]["run"])


def verdict(terms, command="ls"):
    return shell(access_from_json(terms["access"]), command).effect


def fall_silent():
    Run.objects.update(last_seen_at=timezone.now() - sessions.SILENCE)
    sessions.close_silent_sessions()


def test_its_project_and_profile(owner, member, laptop, shop, coder, profile):
    profile_promote(owner, profile)
    _, run = begin(laptop, branch="fix", commit="abc123", conversation="c1")
    assert (run.source, run.project, run.profile, run.client) == ("session", shop, coder, "claude")
    assert (run.remote, run.branch, run.commit) == (REMOTE, "fix", "abc123")
    assert Sessions().for_token(laptop.token).run == run
    assert laptop.terms_in("shop")["profile"] == coder.slug

    _, run = begin(laptop, remote="git@git.example:acme/other.git")
    assert (run.project.name, run.profile) == ("default", profile)
    active_set(member, mine := make_profile(owner, "Mine"))
    assert begin(laptop)[1].profile == mine
    assert laptop.terms_in("shop")["profile"] == "mine"


def test_with_no_default_project_other_folders_go_to_the_oldest(owner, laptop, shop):
    project_delete(owner, "default")
    assert begin(laptop, remote="")[1].project == shop
    assert laptop.policy["elsewhere"] == "shop"


def test_what_is_personal_reaches_only_its_person(owner, member, laptop, post, shop, coder):
    policy = coder.memory_policy | {"allow_personal": True, "auto_scopes": ["personal"]}
    profile_update(owner, coder, {"memory_policy": policy})
    memory_create(member, name="tabs", content="Likes tabs.", scope="personal")
    overlay_update(member, coder, None, {"native_tools": ["read"], "instructions": "Be brief."})
    for machine, is_theirs in [(laptop, True), (Simulated(owner, post), False)]:
        session, _ = begin(machine)
        for terms in (machine.standings[session]["terms"], machine.terms_in("shop")):
            assert "Mind the shop." in terms["prompt"]
            assert ("Likes tabs." in terms["prompt"]) == is_theirs
            assert ("Be brief." in terms["prompt"]) == is_theirs
            assert (verdict(terms) == "deny") == is_theirs


def test_terms_name_only_the_skills_in_scope(owner, laptop, shop, coder):
    skill_create(owner, name="shelving", project="shop", profile=coder.slug)
    skill_create(owner, name="elsewhere", project="default")
    session, run = begin(laptop)
    for terms in (laptop.standings[session]["terms"], laptop.terms_in("shop")):
        assert ("- shelving" in terms["prompt"], "- elsewhere" in terms["prompt"]) == (True, False)
    assert {"shelving", "elsewhere"} & set(run.plan["skills"]) == {"shelving"}


def test_each_change_reaches_an_open_session_at_its_next_check_in(owner, laptop, shop, coder):
    session, run = begin(laptop)
    seen = []

    def terms():
        laptop.check_in()
        seen.append((now := laptop.standings[session]["terms"])["id"])
        return now

    assert (verdict(terms()), verdict(terms(), "cat .env")) == ("allow", "deny")
    seen.clear()
    workspace_pause(owner)
    assert verdict(terms()) == "deny"
    workspace_unpause(owner)
    assert verdict(terms()) == "allow"
    rule = {"name": "r", "effect": "ask", "tools": ["native.shell"], "project": "shop"}
    rule_create(owner, rule)
    assert verdict(terms()) == "ask"
    overlay_update(owner, coder, shop, {"native_tools": ["read"]})
    workspace_update(owner, offline_hours=2)
    assert (verdict(terms()), laptop.policy["offline_hours"]) == ("deny", 2)
    assert laptop.standings[session]["is_running"]
    run_cancel(owner, run.pk)
    assert "Cancelled by owner@example.com." in terms()["refusal"]
    assert not laptop.standings[session]["is_running"]
    assert len(set(seen)) == len(seen)


def test_one_begun_offline_is_recorded_under_its_terms_even_if_now_refused(
    owner, laptop, shop, coder, profile
):
    laptop.check_in()
    session = laptop.start(remote=REMOTE, bound=laptop.terms_in("shop")["id"])
    laptop.call(session)
    project_update(owner, "shop", profile=profile)
    profile_update(owner, coder, {"enabled": False})
    laptop.check_in()
    run = Run.objects.get()
    assert (run.profile, run.status, run.token_digest) == (coder, "blocked", None)
    assert AuditEvent.objects.get(action="tool.called").profile_id == coder.pk
    assert "disabled" in laptop.standings[session]["terms"]["refusal"]


def test_usage_is_priced_as_it_arrives_until_a_cap_refuses(owner, laptop, shop, coder):
    model_add(owner, agent="codex", model_id="in-house", input_price=3, output_price=15)
    profile_update(owner, coder, {"monthly_cost_cap_usd": 5})
    session, run = begin(laptop, client="cursor", model="in-house")
    assert not run.has_reported_usage
    for spent, is_refused in [(3, False), (6, True)]:
        laptop.add("used", session, requests=[MILLION])
        laptop.check_in()
        laptop.check_in()
        run.refresh_from_db()
        assert run.cost_usd == usage_this_month(coder).cost_usd == Decimal(spent)
        for terms in (laptop.standings[session]["terms"], laptop.terms_in("shop")):
            assert ("of its $5.00" in terms["refusal"]) == is_refused

    laptop.add("used", session, requests=[MILLION | {"model": "unheard-of"}])
    laptop.add("used", session, requests=[MILLION])
    laptop.check_in()
    run.refresh_from_db()
    month = usage_this_month(coder)
    assert (run.input_tokens, run.cost_usd, run.cost_basis) == (4_000_000, 9, "partial")
    assert (month.tokens, month.unpriced_tokens, month.cost_usd) == (4_000_000, 1_000_000, 9)


def test_naming_a_profile_that_is_closed_to_one_cannot_use_up_its_caps(owner, laptop):
    closed = make_profile(owner, "Closed", runnable_by=RunnableBy.CHOSEN, monthly_token_cap=1000)
    session, run = begin(laptop, bound=f"{closed.pk}.0.0")
    laptop.add("used", session, requests=[MILLION])
    laptop.check_in()
    run.refresh_from_db()
    assert (run.status, run.input_tokens) == ("blocked", 1_000_000)
    assert usage_this_month(closed).tokens == 0


def test_one_that_named_no_model_takes_that_of_its_usage(laptop):
    session, _ = begin(laptop)
    laptop.add("used", session, requests=[MILLION | {"model": "claude-haiku-4-5"}])
    laptop.check_in()
    run = Run.objects.get()
    assert (run.plan["model"], run.cost_usd) == ("claude-haiku-4-5", 1)


def test_its_end_sets_nothing_off_and_late_events_are_kept(owner, member, laptop, shop, coder):
    profile_update(owner, coder, {"require_review": True})
    session, run = begin(laptop)
    Run.objects.update(report={"skill": {"name": "s", "instructions": "Do it well. " * 9}})
    finish = Api(member).post(f"/runs/{run.pk}/finish", {"status": "failed"})
    assert finish.status_code == 403
    laptop.end(session)
    laptop.check_in()
    laptop.call(session)
    laptop.add("noted", session, text="No sandbox.")
    laptop.check_in()
    run.refresh_from_db()
    assert (run.status, run.token_digest, run.notes) == ("succeeded", None, ["No sandbox."])
    assert AuditEvent.objects.get(action="tool.called").run_id == run.pk
    assert not Observation.objects.exists()
    assert not Decision.objects.exists()


@pytest.mark.parametrize("give_up", [fall_silent, cancel_runs_in_flight])
def test_one_that_was_given_up_on_carries_on_when_it_is_heard(give_up, laptop):
    session, run = begin(laptop)
    sessions.close_silent_sessions()
    assert Sessions().for_token(laptop.token)
    give_up()
    with pytest.raises(Unauthenticated):
        Sessions().for_token(laptop.token)
    assert laptop.check_in()["sessions"][session]["is_running"]
    assert Sessions().for_token(laptop.token).run == run


def test_pages_do_not_say_how_its_work_went(owner, laptop):
    (session, run), pages = begin(laptop), Pages(owner)

    def shown():
        return {text(pages.get("run", run.pk), "#run-status"), text(pages.get("runs"), "td .badge")}

    fall_silent()
    assert shown() == {"Out of touch"}
    laptop.end(session)
    laptop.check_in()
    assert shown() == {"Ended"}


def test_an_open_session_is_not_silent(laptop):
    begin(laptop)
    Machine.objects.update(last_seen_at=timezone.now() - sessions.SILENCE)
    Run.objects.update(last_seen_at=timezone.now() - sessions.SILENCE)
    laptop.check_in()
    sessions.close_silent_sessions()
    assert Run.objects.get().status == "running"


def test_it_cannot_carry_on_without_its_projects_rules(owner, laptop, shop):
    session, _ = begin(laptop)
    fall_silent()
    project_delete(owner, "shop")
    assert not laptop.check_in()["sessions"][session]["is_running"]


def test_a_search_by_date_finds_calls_that_came_late_and_those_around_them(owner, laptop):
    today, session = timezone.now().date(), laptop.start()
    for ago in [0] + [3 * 86_400] * 40:
        laptop.call(session, ago=ago)
    laptop.check_in()

    def found(**dates):
        return len(Search(owner, Filters(action="tool.called", **dates)).page(100).items)

    assert found(since=today - timedelta(days=1)) == 1
    assert found(until=today - timedelta(days=2)) == 40
