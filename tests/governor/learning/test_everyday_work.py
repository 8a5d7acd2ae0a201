"""Ratings and pull requests as evidence."""

import json
from datetime import timedelta
from functools import partial

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from agentsettings.workspaces.models import Scope
from governor.configuration.stored.triggers import Automations
from governor.learning.evidence import MEMBERS_SHARE, record_outcome
from governor.learning.freezing import _words_in, freeze_lift, freeze_of
from governor.learning.models import Arm, Observation
from governor.learning.ratings import run_rate
from governor.learning.statistics import shared_fall
from governor.machines.check_ins import CheckIns
from governor.protocol.outcomes import Outcome
from governor.runner.git import Git
from governor.runs.models import Run, Witness
from governor.runs.reports import run_finish
from governor.triggers.models import Automation
from profiles.formats.native.folders import FolderReader, record_of, source_of
from profiles.services.lifecycle import profile_promote
from tests.support.api import Api
from tests.support.cast import launch, make_profile
from tests.support.commands import agentsettings
from tests.support.machines import Simulated
from tests.support.outcomes import feed
from tests.support.pages import Pages, text
from tests.support.pull_requests import deliver, pull

SONNET, OPUS = "claude-sonnet-5-5", "claude-opus-5-5"
SHOP = "git@github.com:Acme/shop.git"


@pytest.fixture
def laptop(owner, member, profile):
    profile_promote(owner, profile)
    answer = CheckIns().answer
    return Simulated(member, lambda key, sent: json.loads(answer(key, json.dumps(sent))))


def use(laptop, run, model, tokens):
    laptop.add("used", run.session_key, requests=[{"model": model, "output_tokens": tokens}])
    laptop.check_in()


def session(laptop, branch="fix", remote=SHOP, tokens=10):
    key = laptop.start(remote=remote, branch=branch, model=SONNET)
    laptop.check_in()
    use(laptop, run := Run.objects.get(session_key=key), SONNET, tokens)
    return run


def reported(actor, profile, witness=Witness.RUNNER, **outcome):
    run = launch(actor, profile).run
    run_finish(run, "runner", Outcome("succeeded", **outcome), witness)
    return run


def totals():
    return {arm.model: (arm.successes, arm.runs) for arm in Arm.objects.all()}


def outcomes():
    return dict(Observation.objects.values_list("run", "success"))


def hook_of(actor, prompt=""):
    wanted = {"name": f"hook-{actor.user.pk}", "project": "default", "prompt": prompt}
    made = Api(actor).post("/automations", wanted | {"counts_only": not prompt}).json()
    return partial(deliver, made["automation"]["url"], made["secret"])


@pytest.fixture
def hook(admin):
    return hook_of(admin)


def test_an_open_session_counts_once_under_the_model_that_it_used_most(laptop, member):
    run = session(laptop)
    for success in (False, True):
        Api(member, Scope.RUN).post(f"/runs/{run.pk}/rate", {"success": success})
    assert totals() == {SONNET: (1, 1)}
    use(laptop, run, f"{OPUS}-20260901", 10**9)
    laptop.end(run.session_key)
    laptop.check_in()
    assert totals() == {OPUS: (1, 1)}
    assert Arm.objects.get().priced_runs == 0


def test_a_member_rates_only_their_own_and_their_usage_sets_no_cost(owner, admin, member, profile):
    theirs, other = (reported(who, profile, "", cost_usd=900) for who in (member, admin))
    for rater, run, status in [
        (Api(member), other, 404),
        (Api(member, Scope.READ), theirs, 403),
        (Api(owner, Scope.RUN), theirs, 403),
        (Api(owner), theirs, 200),
    ]:
        assert rater.post(f"/runs/{run.pk}/rate", {"success": True}).status_code == status
    assert Observation.objects.get().cost is None


def test_each_word_outranks_the_one_before(admin, member, profile, hook):
    run = reported(member, profile, pull_request_url="https://github.com/Acme/shop/pull/1")

    def counted():
        [(successes, runs)] = totals().values()
        return successes, runs, Observation.objects.get().word_of

    assert counted() == (1, 1, None)
    hook(pull("closed"))
    assert counted() == (0, 1, member.user.pk)
    run_rate(member, run.pk, success=True)
    assert counted() == (1, 1, None)
    run_rate(admin, run.pk, success=False)
    assert Api(member).post(f"/runs/{run.pk}/rate", {"success": True}).json()["counts_as"] is False
    hook(pull("merged"))
    assert counted() == (0, 1, admin.user.pk)
    assert "failure, going by an admin's rating" in text(Pages(member).get("run", run.pk))


def test_a_review_stands_against_its_person_and_stays_vouched_for(admin, member, profile):
    run = reported(member, profile, Witness.REVIEWER)
    run_rate(member, run.pk, success=False)
    assert outcomes() == {run.pk: True}
    run_rate(admin, run.pk, success=True)
    assert Observation.objects.get().word_of is None


def test_only_a_members_latest_words_are_in_the_totals(laptop, member):
    runs = [session(laptop) for _ in range(MEMBERS_SHARE + 2)]
    for run in runs:
        run_rate(member, run.pk, success=False)
    run_rate(member, runs[0].pk, success=True)
    assert totals() == {SONNET: (0, MEMBERS_SHARE)}


def test_a_member_overrules_only_so_many_of_a_runners_outcomes(owner, member, monkeypatch):
    profile = make_profile(owner, candidate_models=[SONNET])
    monkeypatch.setattr("governor.learning.evidence.MEMBERS_SHARE", 2)
    for _ in range(5):
        run_rate(member, reported(member, profile).pk, success=False)
    assert totals() == {SONNET: (3, 5)}


def say(profile, people, successes):
    for success in successes:
        for person in people:
            said = {"success": success, "word_of": person.user.pk, "created_at": timezone.now()}
            outcome = {"version": 1, "agent": "claude", "model": SONNET, "watched": True}
            record_outcome(Observation(profile=profile, **said, **outcome))


def test_it_takes_two_people_to_freeze_a_profile(owner, admin, member, profile):
    feed(profile, SONNET, [1] * 30)
    say(profile, [admin, member], [True] * 20)
    say(profile, [admin], [False] * 40)
    say(profile, [member], [False] * 2)
    assert not freeze_of(profile)
    say(profile, [member], [False] * 10)
    assert freeze_of(profile).finding["before"]["success"] == 1
    freeze_lift(owner, profile)
    say(profile, [admin, member], [False])
    assert not freeze_of(profile)


def test_one_persons_closed_pull_requests_and_ratings_are_one_word(laptop, member, profile, hook):
    for number in range(24):
        run = session(laptop, f"fix-{number}")
        if number % 2:
            run_rate(member, run.pk, success=number < 14)
        else:
            hook(pull("merged" if number < 14 else "closed", number, f"fix-{number}"))
    assert Observation.objects.filter(watched=True, word_of=member.user.pk).count() == 24
    assert not freeze_of(profile)


def work_of(people, profile, numbers):
    """A run of each person in turn, with a pull request of each number."""
    for number in numbers:
        url = f"https://github.com/Acme/shop/pull/{number}"
        yield number, reported(people[number % len(people)], profile, "", pull_request_url=url)


@pytest.mark.parametrize(("closers", "freezes"), [(1, False), (4, True)])
def test_one_account_that_closes_everybodys_pull_requests_freezes_nothing(
    owner, admin, member, profile, hook, closers, freezes
):
    people = [owner, admin, member]
    say(profile, people, [True] * 12)
    Observation.objects.update(model=reported(member, profile, "").plan["model"] or "")
    for number, run in work_of(people, profile, range(24)):
        if run.person == member.user:  # The account may well be theirs.
            run_rate(member, run.pk, success=False)
        hook(pull("closed", number) | {"sender": {"id": 1 + number % closers}})
    assert bool(freeze_of(profile)) is freezes


def test_an_admin_cannot_freeze_by_overruling_only_the_good_runs(admin, member, profile):
    runs = [reported(member, profile, "") for _ in range(3)]
    for run, success in zip(runs, [True, True, False], strict=True):
        run_rate(member, run.pk, success=success)
    usual = [word._replace(model=SONNET) for word in _words_in(profile.observations.all())]
    for run in runs[:2]:
        run_rate(admin, run.pk, success=False)
    overruled = [word._replace(model=SONNET) for word in _words_in(profile.observations.all())]

    def of_two_members(words):
        return words + [w._replace(person=0) if w.person == member.user.pk else w for w in words]

    words = of_two_members(usual) * 20 + of_two_members(overruled) * 15
    assert not shared_fall(words)
    assert shared_fall([word._replace(hides_a_success=False) for word in words])


def test_people_are_not_measured_against_a_runners_record(admin, member, profile):
    feed(profile, SONNET, [1] * 50)
    say(profile, [admin, member], [True, False] * 15)
    assert not freeze_of(profile)


def test_a_pull_request_counts_once_through_redelivery_and_reopening(laptop, hook):
    _, maker, _ = (session(laptop, tokens=tokens) for tokens in (5, 500, 5))
    closed = pull("closed")
    assert hook(closed).json() == {"run_id": None, "duplicate": False}
    assert hook(closed).json()["duplicate"]
    assert (outcomes(), totals()) == ({maker.pk: False}, {SONNET: (0, 1)})
    hook(pull("reopened"))
    hook(closed | {"late": True})
    assert (outcomes(), totals()) == ({}, {})
    hook(pull("merged"))
    assert (outcomes(), Run.objects.count()) == ({maker.pk: True}, 3)


def test_a_reused_branch_name_counts_only_for_the_work_since(laptop, hook):
    first, _ = session(laptop, tokens=900), session(laptop, tokens=500)
    hook(pull("merged"))
    hook(pull("closed", 2))
    second = session(laptop, "trunk")
    laptop.add("moved", second.session_key, branch="fix")
    laptop.check_in()
    hook(pull("closed", 3))
    assert outcomes() == {first.pk: True, second.pk: False}


def test_what_matches_no_run(laptop, member, hook):
    session(laptop), session(laptop, "trunk")
    yesterday = (timezone.now() - timedelta(days=1)).isoformat()
    for payload in [
        pull("merged", 1, "trunk"),
        pull("merged", 2, head="stranger/shop"),
        pull("merged", 3, head=None),
        pull("merged", 4, created_at=yesterday, closed_at=yesterday),
        pull("merged", 5) | {"action": "edited"},
        pull("merged", 6, created_at="0001-01-01T00:00:00Z"),
        pull("merged", 7, "a\0b"),
        pull("merged", 8, html_url="javascript:1"),
        [],
    ]:
        assert hook(payload).status_code == 200
    assert hook_of(member, "Review it")(pull("merged", 9)).status_code == 201
    assert not outcomes()


def test_an_automation_goes_without_a_prompt_only_if_an_admin_asks_for_that(admin, member):
    api, wanted = Api(admin), {"name": "a", "project": "default"}
    counter = wanted | {"counts_only": True}
    assert Api(member).post("/automations", counter).status_code == 403
    for refused in (wanted, wanted | {"prompt": ""}, counter | {"prompt": "Review it"}):
        assert api.post("/automations", refused).status_code == 422
    assert api.post("/automations", counter).json()["automation"]["counts_only"]
    changes = [{"paused": False}, {"prompt": "Review it"}, {"prompt": ""}]
    assert [api.patch("/automations/a", each).status_code for each in changes] == [200, 200, 422]


def test_a_file_must_ask_for_that_too(owner, hook):
    kind = Automations()
    [(path, written)] = kind.write(Automation.objects.get()).items()

    def read(**changes):
        files = {path: json.dumps(json.loads(written) | changes).encode()}
        schema = record_of(kind.properties, *kind.required)
        return kind.values_in(FolderReader(source_of(kind.name, files), schema))

    assert read()["prompt"] == ""
    for changes in ({"counts_only": False}, {"prompt": "Review it"}):
        with pytest.raises(ValidationError, match="prompt"):
            read(**changes)


def test_an_admins_automation_that_starts_runs_counts_them_too(laptop, admin):
    run = session(laptop)
    assert hook_of(admin, "Review it")(pull("merged")).status_code == 201
    assert outcomes() == {run.pk: True}


def test_the_command_rates_the_latest_run_here_with_the_stored_login(
    server, laptop, member, tmp_path
):
    here, elsewhere = session(laptop), session(laptop, remote="git@github.com:acme/blog")
    login = {"url": server, "token": Api(member, Scope.RUN).token}
    (tmp_path / "login.json").write_text(json.dumps(login))
    Git(tmp_path)("init", "shop")
    Git(tmp_path / "shop")("remote", "add", "origin", "https://github.com/acme/shop")

    def rate(folder, *arguments):
        return agentsettings("rate", *arguments, cwd=folder, AGENTSETTINGS_HOME=str(tmp_path))

    said = rate(tmp_path / "shop", "good").stdout
    assert said.startswith(f"Rated run {here.pk} as good: claude, github.com/acme/shop, fix, ")
    rate(tmp_path, "bad")
    assert outcomes() == {here.pk: True, elsewhere.pk: False}
    assert "no run 999 that you can see" in rate(tmp_path, "bad", 999).stderr
