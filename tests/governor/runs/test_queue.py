from datetime import timedelta

import pytest
from django.utils import timezone

from agentsettings.workspaces.services.workspaces import project_update
from governor.runs.lifecycle.resuming import run_follow
from governor.runs.models import Purpose, Run
from governor.runs.planning.plans import Task
from governor.runs.queue import recover_silent_runs
from governor.runs.runner_tokens import runner_token_revoke, runner_tokens
from profiles.models import Profile
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, text
from tests.support.runners import Bearer, Claimant
from tests.support.spending import spend

DONE = {"status": "succeeded"}


def queue(actor, profile=None, **task):
    return launch(actor, profile, task=Task("Work.", **task), queue=True).run


def report(claim, action, body):
    return Bearer(claim["claim_token"]).post(f"/runs/{claim['id']}/{action}", body)


def fall_silent():
    Run.objects.update(last_seen_at=timezone.now() - timedelta(minutes=2))
    recover_silent_runs()


def test_a_runner_gets_the_oldest_run_that_it_can_take(owner, outsider):
    queue(outsider), queue(owner, agent="codex"), queue(owner, worker_groups=["gpu", "eu"])
    first, second = queue(owner, worker_groups=["gpu"]), queue(owner)
    runner = Claimant(owner, ["GPU"])

    assert [runner.claim()["id"], runner.claim()["id"]] == [first.pk, second.pk]
    assert runner.claim() is None
    assert runner.post("/claims", runner.description | {"groups": ["eu"]}).status_code == 403


def test_worker_groups_come_from_the_profile_then_the_project_then_the_task(owner, api):
    def groups(**profile):
        slug = make_profile(owner, f"P{Run.objects.count()}", **profile).slug
        body = {"project": "default", "profile": slug, "worker_groups": ["Task"], "queue": True}
        return api.post("/runs", body).json()["plan"]["worker_groups"]

    assert groups() == ["task"]
    api.patch("/projects/default", {"required_worker_groups": ["Project"]})
    assert groups() == ["project"]
    assert groups(required_worker_groups=["profile"]) == ["profile"]
    assert groups(required_worker_groups=[]) == []


def test_a_claim_reaches_its_run_and_nothing_else(owner, api):
    run, other, runner = queue(owner), queue(owner), Claimant(owner)
    claim = runner.claim()
    holder = Bearer(claim["claim_token"])

    assert holder.get(f"/runs/{other.pk}").status_code == 404
    for caller in (holder, runner):
        assert caller.get("/runs").status_code == caller.get("/profiles").status_code == 401
    assert runner.get(f"/runs/{run.pk}").status_code == 401
    assert api.post(f"/runs/{run.pk}/finish", DONE).status_code == 403
    assert report(claim, "finish", DONE).json()["status"] == "succeeded"
    assert Run.objects.get(pk=run.pk).witness == "runner"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"enabled": False}, "it is disabled"),
        ({"runnable_by": "chosen"}, "may no longer run"),
        ({"monthly_token_cap": 5}, "10 of its 5 tokens"),
        (None, "was deleted"),
    ],
)
def test_a_run_that_may_no_longer_start_fails(owner, member, profile, change, reason):
    run, behind = queue(member, profile), queue(owner)
    spend(member, profile, input_tokens=10)
    if change:
        Profile.objects.filter(pk=profile.pk).update(**change)
    else:
        profile.delete()

    assert Claimant(owner).claim()["id"] == behind.pk
    run.refresh_from_db()
    assert run.status == "failed"
    assert reason in run.status_reason


def test_a_dead_runners_run_is_retried_and_then_failed(owner):
    run = queue(owner, make_profile(owner, retry_policy={"attempts": 2}))
    runner = Claimant(owner)
    first = runner.claim()
    report(first, "heartbeat", {"lines": [{"kind": "message", "text": "one"}]})
    recover_silent_runs()
    assert runner.claim() is None

    fall_silent()
    assert Run.objects.get().token_digest is None
    second = runner.claim()
    assert report(first, "finish", DONE).status_code == 401
    report(second, "heartbeat", {"lines": [{"kind": "message", "text": "two"}]})
    assert [line.text for line in run.output.all()] == ["one", "two"]

    fall_silent()
    run.refresh_from_db()
    assert (run.status, run.failure) == ("failed", "abandoned")


def test_revoking_a_token_takes_its_runs_back(owner):
    queue(owner)
    claim = (runner := Claimant(owner)).claim()

    runner_token_revoke(owner, runner_tokens(owner).get().pk)

    assert runner.post("/claims", runner.description).status_code == 401
    assert report(claim, "finish", DONE).status_code == 401
    assert "was revoked" in Run.objects.get().status_reason


def test_a_thread_takes_turns_on_one_branch_and_a_judge_gets_none(owner):
    project_update(owner, "default", repository="https://example.com/app.git")
    run, runner = queue(owner), Claimant(owner)
    run_follow(owner, run, "More.", source="api", queue=True)
    first = runner.claim()
    assert runner.claim() is None

    report(first, "finish", DONE)
    assert runner.claim()["checkout"] == first["checkout"]
    launch(owner, queue=True, purpose=Purpose.JUDGE)
    assert runner.claim()["checkout"] is None


def test_pages_say_who_is_alive_and_when_nobody_can_take_a_run(owner, member, pages):
    taken, stuck = queue(owner), queue(owner, worker_groups=["gpu"])
    Claimant(owner).claim()

    assert f"Alive Run {taken.pk}" in text(pages.get("runners"))
    assert "Alive Someone's run" in text(Pages(member).get("runners"))
    assert "agentsettings runner" in text(pages.get("run", stuck.pk))
    assert "agentsettings runner" not in text(pages.get("run", queue(owner).pk))


def test_a_project_takes_only_what_git_can_safely_be_given(api):
    def accepts(field, value):
        return api.patch("/projects/default", {field: value}).status_code == 200

    good = ["https://example.com/a.git", "git@example.com:a/b", "ssh://git@h:22/a", "/srv/my app"]
    bad = [
        "--upload-pack=x", "ext::sh -c x", "ext::x", "ssh://-oProxyCommand=x/a", "app", "/a\nb",
        "https://token@example.com/a", "ssh://me:secret@h/a", "https://example.com/a?token=x",
        "me:secret@h:a", "ftp://example.com/a",
    ]  # fmt: skip
    assert [each for each in good + bad if accepts("repository", each)] == good
    branches = ["release/1.2", "-f", "a..b", "a b", "a:b", "a.lock", "a/", "*", "HEAD"]
    assert [each for each in branches if accepts("base_branch", each)] == ["release/1.2"]


def test_a_follow_up_of_a_run_for_owners_only_is_one_too(owner):
    run = queue(owner)
    run.owners_only = True
    assert run_follow(owner, run, "More", source="api", queue=True).run.owners_only
