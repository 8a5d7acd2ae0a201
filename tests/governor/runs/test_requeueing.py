"""What a run that is taken back from its runner forgets, and when silence counts."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.cache import cache
from django.utils import timezone

from agentsettings.common.autonomy import Effect
from capabilities.inventory import builtin_tools
from governor.gateway import judging
from governor.gateway.holds import ledger
from governor.runs import files, queue
from governor.runs.checks.judging import verdict_give
from governor.runs.delegation import Request, batch_start
from governor.runs.models import Assignment, Judgement, Run
from governor.runs.planning.plans import Task
from governor.runs.runner_tokens import runner_token_revoke, runner_tokens
from profiles.policy import Verdict
from tests.support.cast import launch, make_profile
from tests.support.runners import Bearer, Claimant

RETRIES = {"retry_policy": {"attempts": 2}}
LONG_AGO = timezone.now() - timedelta(minutes=2)


def claimed(owner, **values):
    launch(owner, make_profile(owner, **RETRIES, **values), task=Task("Work."), queue=True)
    claim = Claimant(owner).claim()
    return Run.objects.get(pk=claim["id"]), Bearer(claim["claim_token"])


def requeue(run):
    Run.objects.filter(pk=run.pk).update(last_seen_at=LONG_AGO)
    queue.recover_silent_runs()
    run.refresh_from_db()
    assert run.status == "queued"


def test_the_next_attempt_must_commit_an_answer_of_its_own(owner):
    run, _ = claimed(owner, presentation="foreground")
    files.file_write(run, "output/main.md", "Half done.")
    files.artifact_commit(run, "output/main.md", append=False)
    Run.objects.update(report={"summary": "Half done."})

    requeue(run)

    second = Bearer(Claimant(owner).claim()["claim_token"])
    ended = second.post(f"/runs/{run.pk}/finish", {"status": "succeeded"}).json()
    assert (ended["status"], ended["answer"], ended["report"]) == ("failed", "", {})


def test_the_next_attempt_gives_its_own_verdict_and_result(owner):
    run, _ = claimed(owner)
    Judgement.objects.create(judge=run, subject=launch(owner).run, kind="any", score=0.1)
    Assignment.objects.create(run=run, batch=1, mutates=False, result="Half done.")

    requeue(run)

    Claimant(owner).claim()
    verdict_give(run, 0.9, "Good.")
    assert (Judgement.objects.get().score, Assignment.objects.get().result) == (0.9, None)


def test_the_next_attempt_asks_anew_about_what_was_withdrawn(owner):
    (run, _), tool = claimed(owner), builtin_tools["task.create"]
    session = SimpleNamespace(run=run, secrets=())
    call = judging.Call(
        session, tool, judging.Request(tool.name, {}), Verdict(Effect.ASK, "it asks")
    )
    ledger.open_hold(call, {}, {})
    requeue(run)
    assert ledger.undelivered(call) is None


def test_delegated_tasks_end_with_the_attempt_that_started_them(owner):
    make_profile(owner, "Scout", allow_as_subagent=True, **RETRIES)
    run, runner = claimed(owner, can_delegate=True)
    batch_start(owner, run, [Request("look", "scout", "Look.")], [])
    assert runner.post(f"/runs/{run.pk}/children/claim").status_code == 201

    runner_token_revoke(owner, runner_tokens(owner).get().pk)

    assert [each.status for each in Run.objects.order_by("pk")] == ["queued", "cancelled"]


@pytest.mark.parametrize(("was_listening", "status"), [(True, "queued"), (False, "running")])
def test_silence_during_an_outage_is_not_held_against_a_runner(owner, was_listening, status):
    claimed(owner)
    Run.objects.update(last_seen_at=LONG_AGO)
    cache.set(queue.LISTENING_SINCE, LONG_AGO, timeout=60 if was_listening else -1)
    for _ in range(2):
        queue.watch_runners()
    assert Run.objects.get().status == status
