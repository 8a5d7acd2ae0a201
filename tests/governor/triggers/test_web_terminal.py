import pytest

from governor.runs.models import Run
from governor.runs.planning.plans import Task
from governor.triggers.terminal import split_line
from tests.support.cast import launch, make_profile
from tests.support.pages import Pages, html, text


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("—profile x –p “don’t — “really” do”", ["--profile", "x", "-p", "don’t — “really” do"]),
        ("-p ‘it’s fine’\N{NO-BREAK SPACE}—dry-run", ["-p", "it’s fine", "--dry-run"]),
        ('-p "keep “these” —and \\"those\\""', ["-p", 'keep “these” —and "those"']),
        ("--prompt=“it's $HOME” \\\n -h", ["--prompt=it's $HOME", "-h"]),
    ],
)
def test_typography_is_undone_only_outside_the_prompt(line, words):
    assert split_line(line) == words


def test_a_line_is_queued_under_the_profile_it_names(pages, profile):
    line = "agentsettings run default codex --profile helper --max-turns 7 -p 'Fix it'"
    pages.post("terminal", line=line)
    run = Run.objects.get()
    assert (run.status, run.source, run.prompt) == ("queued", "terminal", "Fix it")
    assert (run.profile, run.plan["agent"], run.plan["max_turns"]) == (profile, "codex", 7)
    assert html(pages.get("terminal")).select_one(".row-link")["href"].endswith(f"/{run.pk}")


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("run default claude", "needs a prompt"),
        ("run default claude -p -", "no standard input"),
        ("run default claude -p “open", "not closed"),
        ("run default claude --prompt=‘open", "not closed"),
        ("run default hal -p x", "'hal' is not one of"),
        ("run nowhere claude -p x", "no project “nowhere”"),
        ("run default claude -p x --max-turns 99999999999", "--max-turns"),
        ("run default claude -p x --profile off", "unavailable or disabled"),
        ("run claude -p x -- --verbose", "takes no arguments after --"),
        ("serve", "no command “serve”"),
    ],
)
def test_an_error_keeps_the_line(pages, owner, line, error):
    make_profile(owner, "Off", enabled=False)
    response = pages.post("terminal", line=line)
    assert error in text(response)
    assert text(response, "textarea") == line
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("line", "shown"),
    [("help", "--max-turns"), ("run --help", "--effort"), ("run qwen --dry-run", "qwen")],
)
def test_help_and_dry_runs_start_nothing(pages, line, shown):
    assert shown in text(pages.post("terminal", line=line), "#terminal-output")
    assert not Run.objects.exists()


def test_a_follow_up_carries_the_task_and_answer_without_the_conversation(member, profile, pages):
    run, mine = launch(member, profile, task=Task("Count the files")).run, Pages(member)
    assert "has not ended" in text(mine.post("run_follow_up", run.pk, prompt="Now"))
    Run.objects.update(status="succeeded", answer="There are 12.", conversation="abc")
    assert not html(pages.get("run", run.pk)).select("#follow-up")
    assert "Only the person" in text(pages.post("run_follow_up", run.pk, prompt="Mine"))

    mine.submit(mine.get("run", run.pk), "#follow-up", prompt="List them")
    new = run.follow_ups.get()
    assert (new.status, new.profile, new.conversation) == ("queued", profile, "")
    assert new.prompt == "List them"
    assert "Count the files" in new.plan["system_prompt"]
    assert "There are 12." in new.plan["system_prompt"]
