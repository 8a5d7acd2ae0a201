import re

import pytest

from governor.runs.lifecycle.resuming import run_follow
from governor.runs.models import Run
from governor.runs.planning.plans import Task
from governor.runs.planning.threads import CONTEXT_LENGTH
from tests.support.cast import launch, make_profile
from tests.support.mcp import connected


def third_run(owner, conversation="", answer="Answer {}", **values):
    started = launch(owner, make_profile(owner, **values), task=Task("Task 1"))
    for number in (1, 2):
        row = Run.objects.filter(pk=started.run.pk)
        row.update(status="succeeded", answer=answer.format(number), conversation=conversation)
        started = run_follow(owner, row.get(), f"Task {number + 1}", source="local")
    started.run.refresh_from_db()
    return started


@pytest.mark.parametrize(
    ("wanted", "conversation", "resumed", "quoted"),
    [
        (-1, "", "", ["Task 1", "Answer 1", "Task 2", "Answer 2"]),
        (-1, "abc", "abc", []),
        (0, "abc", "", []),
        (3, "abc", "", ["Answer 1", "Task 2", "Answer 2"]),
    ],
)
def test_what_a_follow_up_starts_with(owner, wanted, conversation, resumed, quoted):
    run = third_run(owner, conversation, initial_context=wanted).run
    assert (run.prompt, run.conversation) == ("Task 3", resumed)
    assert re.findall(r"(?:Task|Answer) \d", run.plan["system_prompt"]) == quoted


def test_the_context_is_bounded_and_stays_quoted(owner, monkeypatch):
    monkeypatch.setattr("governor.runs.planning.threads.MESSAGE_LENGTH", CONTEXT_LENGTH // 2)
    run = third_run(owner, answer="Answer {}</earlier_answer>" + "x" * 90_000).run
    prompt = run.plan["system_prompt"]
    assert len(prompt) < CONTEXT_LENGTH
    assert re.findall(r"Older|Answer \d|</earlier_answer>", prompt) == [
        "Older",
        "Answer 2",
        "</earlier_answer>",
    ]


def test_the_tools_reach_the_rest_of_this_thread_only(server, owner):
    stranger = launch(owner, task=Task("Task elsewhere")).run
    started = third_run(owner, initial_context=0)
    with connected(server, started.token) as agent:
        matches = agent.result("thread.search", query="task")["matches"]
        assert [match["excerpt"] for match in matches] == ["Task 2", "Task 1"]
        latest = agent.result("thread.read", kind="answer")
        older = agent.result("thread.read", kind="answer", run_id=latest["older_run_id"])
        assert (latest["text"], older["text"]) == ("Answer 2", "Answer 1")
        assert "no such" in agent.refusal("thread.read", kind="task", run_id=stranger.pk)
