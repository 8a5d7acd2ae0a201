from datetime import timedelta

import pytest
from django.utils import timezone

from agentsettings.common.autonomy import Effect
from agentsettings.workspaces.models.audit import Outcome
from governor.gateway.auditing import record_call
from governor.gateway.sessions import Sessions
from governor.learning.golden.evaluations import latest_summary
from governor.learning.models import Case, Observation, Result
from governor.learning.proposals import propose
from governor.learning.templatetags.ratings import percent
from governor.runs.checks.judging import verdict_give
from governor.runs.models import Purpose, Run
from governor.triggers import schedules
from governor.triggers.models import Schedule
from profiles.policy import decide_native, offered
from tests.support.api import Api
from tests.support.calls import log_calls
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, text
from tests.support.runners import Bearer, Claimant

CASES, AUDITS = "/profiles/helper/cases", "/profiles/helper/audits"
DIFF = 'diff --git a/src/a.py b/src/a.py\n+fixed\ndiff --git "a/\\303\\251" "b/\\303\\251"\n'


@pytest.fixture
def runner(owner):
    return Claimant(owner)


def add_case(api, name="Sum", **values):
    assert api.post(CASES, {"name": name, "prompt": "2 + 2?", **values}).status_code == 201


def finish(claim, status="succeeded", **outcome):
    body = {"status": status, **outcome}
    response = Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/finish", body)
    assert response.status_code == 200, response.content


def proposal_for(profile, **values):
    return propose(profile, "change", values, subject="drift", evidence={"summary": "It fell."})


@pytest.mark.parametrize(
    ("checks", "passed"),
    [
        ({"answer_contains": ["4"], "answer_lacks": [".*"], "answer_equals": "It is 4"}, True),
        ({"answer_contains": ["4", "5"]}, False),
        ({"answer_lacks": ["4"]}, False),
        ({"answer_equals": "4"}, False),
        ({"tool_called": ["task.list"], "tool_not_called": ["task.get"]}, True),
        ({"tool_called": ["task.cancel"]}, False),
        ({"tool_not_called": ["task.cancel"]}, False),
        ({"tool_not_called": ["task.create"]}, False),
        ({"tool_not_called": ["task__list"]}, False),
        ({"tool_not_called": ["mcp__gw__task__cancel"]}, False),
        ({"tool_called": ["task__list"]}, True),
        ({"tool_called": ["script.run"]}, False),
        ({"diff_touches": ["src", "src/a.py", "é"], "diff_contains": ["+fixed"]}, True),
        ({"diff_touches": ["a.py"]}, False),
        ({"diff_contains": ["broken"]}, False),
        ({"max_cost_usd": 0.3}, True),
        ({"max_cost_usd": 0.29}, False),
        ({"max_turns": 9}, None),
    ],
)
def test_checks(api, profile, runner, checks, passed):
    add_case(api, checks=checks)
    api.post(AUDITS)
    claim = runner.claim()
    log_calls(Run.objects.get(), "task.list")
    log_calls(Run.objects.get(), "task.cancel", outcome="denied")
    log_calls(Run.objects.get(), "script.run", outcome="failed")
    record_call(Run.objects.get(), "task.create", {}, Outcome.HELD, "supervised")
    finish(claim, answer="It is 4\n", diff=DIFF, cost_usd=0.3)
    assert api.get(AUDITS).json()["items"][0]["results"][0]["passed"] is passed


def test_only_the_models_own_outcomes_count_and_none_is_evidence(owner, api, runner):
    profile = make_profile(owner, require_review=True)
    for name in "abcd":
        add_case(api, name)
    api.post(AUDITS)
    assert api.post(AUDITS).status_code == 409
    finish(runner.claim(), cost_usd=1)
    finish(runner.claim(), "failed", cost_usd=2)
    finish(runner.claim(), "failed", failure="quota", cost_usd=0)
    assert latest_summary(profile) is None
    api.post(f"/runs/{runner.claim()['id']}/cancel")

    summary = latest_summary(profile)
    assert (summary.pass_rate.value, summary.pass_rate.sample, summary.cases) == (0.5, 2, 4)
    assert (summary.mean_cost, summary.judge_agreement) == (1.5, None)
    assert not Observation.objects.exists()
    assert all("not an experiment" in run.plan["model_reason"] for run in Run.objects.all())


def test_a_judge_is_compared_with_the_checks_until_a_person_marks(api, pages, profile, runner):
    add_case(api, checks={"answer_contains": ["4"]}, rubric="Is right.")
    audit = api.post(AUDITS).json()
    finish(runner.claim(), answer="Four")
    judge = runner.claim()
    verdict_give(Run.objects.get(pk=judge["id"]), 0.9, "Four is right.")
    finish(judge)
    assert latest_summary(profile).judge_agreement.value == 0

    pages.post("result_mark", profile.pk, audit["id"], audit["results"][0]["id"], mark="pass")
    summary = latest_summary(profile)
    assert (summary.judge_agreement.value, summary.pass_rate.value) == (1, 0)
    shown = text(pages.get("golden_audit", profile.pk, audit["id"]))
    assert "Four is right." in shown
    assert "Mean costNot measured" in shown
    assert "100% of 1 (21–100%)" in text(pages.get("golden_set", profile.pk))


def test_a_proposal_is_audited_beside_the_current_version_for_owners_alone(
    api, pages, admin, profile, runner
):
    add_case(api, rubric="Is right.")
    proposal = proposal_for(profile, max_turns=7)
    admins = Api(admin)
    assert admins.post(AUDITS, {"proposal": proposal.pk}).status_code == 403
    audit = api.post(AUDITS, {"proposal": proposal.pk}).json()
    current, proposed = runner.claim(), runner.claim()
    assert (current["plan"]["max_turns"], proposed["plan"]["max_turns"]) == (500, 7)
    finish(current, "failed")
    finish(proposed)
    finish(runner.claim())
    finish(runner.claim())

    shown = text(pages.get("decision", proposal.pk))
    assert "Current0% of 1" in shown.replace("Current ", "Current")
    assert "100% of 1" in shown
    assert latest_summary(profile).pass_rate.value == 0
    assert [each["id"] for each in admins.get(AUDITS).json()["items"]] == [audit["baseline_id"]]
    assert admins.get(f"{AUDITS}/{audit['id']}").status_code == 404
    assert [len(each.get("/runs").json()["items"]) for each in (admins, api)] == [2, 4]
    assert "Proposal" not in text(Pages(admin).get("golden_set", profile.pk), "main")


@pytest.mark.parametrize("is_widening", [True, False])
def test_a_proposal_gets_only_what_both_sides_allow(owner, api, runner, is_widening):
    narrow = {"capability_allowlist": ["task.list", "task.get"], "autonomy_level": "observe"}
    wide = {"capability_allowlist": ["task.list", "task.create"], "autonomy_level": "supervised"}
    now, then = (narrow, wide) if is_widening else (wide, narrow)
    profile = make_profile(owner, native_tools=["read", "shell"], **now)
    add_case(api)
    api.post(AUDITS, {"proposal": proposal_for(profile, **then).pk})
    runner.claim()
    claim = runner.claim()

    session = Sessions().for_token(claim["token"])
    names = [tool.name for tool in offered(session.access, session.tools)]
    assert [name for name in names if name.startswith("task.")] == ["task.list"]
    assert names == claim["plan"]["tools"]
    assert decide_native(session.access, "shell").effect is Effect.DENY


def test_a_schedule_fires_once_however_many_nodes_find_it_due(api, pages, profile):
    add_case(api)
    pages.post("golden_schedule", profile.pk, cron="0 6 * * *", timezone="UTC")
    Schedule.objects.update(next_firing_at=timezone.now() - timedelta(days=3))
    seen_by_another_node = Schedule.objects.get()
    schedules.fire_due_schedules()
    schedules.fire(seen_by_another_node)
    assert (profile.evaluations.count(), Schedule.objects.get().refusal) == (1, "")


def test_a_schedule_says_why_it_started_nothing(pages, profile):
    pages.post("golden_schedule", profile.pk, cron="0 6 * * *", timezone="UTC")
    Schedule.objects.update(next_firing_at=timezone.now())
    schedules.fire_due_schedules()
    assert "has no golden cases" in text(pages.get("golden_set", profile.pk))


def test_a_schedule_of_evaluations_is_neither_listed_nor_a_pin(owner, api, pages, profile):
    for each in (profile, make_profile(owner, "Other")):
        pages.post("golden_schedule", each.pk, cron="0 6 * * *", timezone="UTC")
    assert "At 06:00 every day (UTC)" in text(pages.get("golden_set", profile.pk))
    assert api.get("/schedules").json()["items"] == []
    assert "No schedules yet" in text(pages.get("schedules"))
    assert "1 audit schedule" in text(pages.get("profile_delete", profile.pk))
    assert api.delete("/profiles/helper").status_code == 204
    assert Schedule.objects.get().evaluates.slug == "other"


def test_a_fault_in_grading_leaves_the_run_finished_and_its_case_uncounted(api, profile, runner):
    add_case(api)
    api.post(AUDITS)
    Result.objects.update(checks={"max_cost_usd": "not a number"})
    finish(runner.claim(), cost_usd=1)
    assert Run.objects.get().status == "succeeded"
    assert "could not be graded" in results(api)[0]["reasons"][0]
    assert api.get(AUDITS).json()["items"][0]["summary"]["status"] == "incomplete"


def test_the_card_says_not_measured_before_any_audit(pages, profile):
    card = text(pages.get("profile_governor", profile.pk), "#governor-audit")
    assert card.count("Not measured") == 3


def results(api):
    return api.get(AUDITS).json()["items"][0]["results"]


@pytest.mark.parametrize(
    ("stored", "passed", "reason"),
    [
        ({"tool_not_called": ["backlog__create"]}, False, "backlog__create was called."),
        ({"tool_not_called": ["backlog.craete"]}, None, "No tool is named “backlog.craete”"),
        ({"tool_called": ["backlog.craete"]}, None, "No tool is named “backlog.craete”"),
        ({"succeeded": False, "answer_lacks": []}, None, "no check"),
    ],
)
def test_a_stored_check_that_cannot_fail_is_no_pass(api, profile, runner, stored, passed, reason):
    add_case(api)
    Case.objects.update(checks=stored)
    api.post(AUDITS)
    claim = runner.claim()
    log_calls(Run.objects.get(), "backlog.create")
    finish(claim)
    [result] = results(api)
    assert result["passed"] is passed
    assert reason in result["reasons"][0]


def test_a_forbidden_call_counts_when_the_run_hands_it_on(owner, api, profile, runner):
    add_case(api, checks={"tool_not_called": ["backlog.create"]})
    api.post(AUDITS)
    claim = runner.claim()
    task = launch(
        owner, profile, parent=Run.objects.get(), queue=True, purpose=Purpose.EVALUATION
    ).run
    finish(claim)
    assert results(api)[0]["passed"] is None

    later = runner.claim()
    log_calls(task, "backlog.create")
    finish(later)
    assert results(api)[0]["passed"] is False


def test_forbidden_text_is_found_however_its_accents_are_stored(api, profile, runner):
    add_case(api, checks={"answer_lacks": ["de\u0301sole\u0301"]})
    api.post(AUDITS)
    finish(runner.claim(), answer="Je suis désolé.")
    assert results(api)[0]["passed"] is False


def test_a_case_that_an_admin_fails_is_not_passed(api, pages, profile, runner):
    add_case(api, rubric="Is right.")
    audit = api.post(AUDITS).json()
    finish(runner.claim(), answer="Five")
    judge = runner.claim()
    verdict_give(Run.objects.get(pk=judge["id"]), 0.1, "It is four.")
    finish(judge)
    assert "The judge failed 1 case" in text(pages.get("profile_governor", profile.pk))

    mark = f"{AUDITS}/{audit['id']}/results/{audit['results'][0]['id']}"
    assert api.patch(mark, {"passed": False}).json()["verdict"] is False
    card = text(pages.get("profile_governor", profile.pk), "#governor-audit")
    assert "Pass rate0% of 1" in card
    assert "Judge agreement100% of 1" in card
    assert "The judge failed" not in card


@pytest.fixture
def measured(api, profile, runner):
    """Three cases, and an audit of them that none passed."""
    for name in "abc":
        add_case(api, name)
    audit = api.post(AUDITS).json()
    for _ in "abc":
        finish(runner.claim(), "failed")
    return audit


def test_a_cancelled_audit_leaves_the_last_pass_rate(owner, api, pages, profile, runner, measured):
    audit = api.post(AUDITS).json()
    finish(runner.claim())
    finish(runner.claim())
    assert "Run audit" not in text(pages.get("profile_governor", profile.pk), "#governor-audit")
    assert "Cancel audit" in text(pages.get("golden_audit", profile.pk, audit["id"]))
    pages.post("golden_audit_cancel", profile.pk, audit["id"])

    assert not Run.objects.unfinished().exists()
    assert api.get("/profiles/helper/governor").json()["audit"]["id"] == measured["id"]
    shown = text(pages.get("golden_audit", profile.pk, audit["id"]))
    assert f"Cancelled by {owner.user.email}" in shown
    assert "Cancel audit" not in shown
    assert api.post(f"{AUDITS}/{audit['id']}/cancel").status_code == 409
    unrun = f"{AUDITS}/{audit['id']}/results/{audit['results'][2]['id']}"
    assert api.patch(unrun, {"passed": False}).status_code == 409
    assert api.post(AUDITS).status_code == 201


@pytest.mark.parametrize("cause", ["cancelled", "quota"])
def test_an_audit_of_too_few_cases_leaves_the_last_pass_rate(api, profile, runner, measured, cause):
    audit = api.post(AUDITS).json()
    finish(runner.claim())
    for claim in (runner.claim(), runner.claim()):
        if cause == "cancelled":
            api.post(f"/runs/{claim['id']}/cancel")
        else:
            finish(claim, "failed", failure=cause)
    assert api.get(f"{AUDITS}/{audit['id']}").json()["summary"]["status"] == "incomplete"
    assert latest_summary(profile).id == measured["id"]


def test_cancelling_a_proposals_audit_ends_its_baseline_and_judges(api, admin, profile, runner):
    add_case(api, rubric="Is right.")
    audit = api.post(AUDITS, {"proposal": proposal_for(profile, max_turns=7).pk}).json()
    finish(runner.claim())
    assert Api(admin).post(f"{AUDITS}/{audit['id']}/cancel").status_code == 404
    api.post(f"{AUDITS}/{audit['id']}/cancel")
    listed = api.get(AUDITS).json()["items"]
    assert [each["summary"]["status"] for each in listed] == ["cancelled"] * 2
    assert [run.status for run in Run.objects.all()] == ["cancelled", "cancelled", "succeeded"]


def test_only_a_perfect_record_reads_as_one():
    assert [percent(hits / 400) for hits in (0, 1, 200, 399, 400)] == [0, 1, 50, 99, 100]
