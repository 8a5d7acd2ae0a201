"""What the real CLIs do not write, but another version or the agent itself could."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from governor.protocol.outcomes import Outcome, Request
from governor.runner.agents import ADAPTERS, claude
from governor.runner.agents.base import Job
from governor.runner.attempts import attempt_until_done
from governor.runner.link import Link
from tests.support.cast import launch

# Where each CLI keeps a transcript, and a reply of 10 tokens in and 2 out as it records one.
TRANSCRIPTS = {
    "claude": (
        ".claude/projects/p/talk/subagents",
        {
            "type": "assistant",
            "message": {"id": "m", "usage": {"input_tokens": 10, "output_tokens": 2}},
        },
    ),
    "codex": (
        "codex/sessions",
        {
            "type": "token_usage_record",
            "payload": {"response_id": "m", "usage": {"input_tokens": 10, "output_tokens": 2}},
        },
    ),
    "gemini": (
        "gemini/.gemini/tmp/p/chats",
        {"id": "m", "timestamp": "2999-01-01T00:00:00.000Z", "tokens": {"input": 10, "output": 2}},
    ),
    "qwen": (
        "qwen/projects/p/chats",
        {
            "uuid": "m",
            "systemPayload": {
                "uiEvent": {
                    "event.name": "qwen-code.api_response",
                    "input_token_count": 10,
                    "output_token_count": 2,
                }
            },
        },
    ),
}
ONLY_MANAGED_RULES = '{"allowManagedPermissionRulesOnly": true}'
MISSHAPEN = [
    {"type": "assistant", "message": {"id": []}, "systemPayload": None, "sessionId": 7},
    {"type": "token_usage_record", "payload": {"usage": 1}, "tokens": {"input": "many"}},
]


@pytest.fixture
def job_for(owner, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    plan = launch(owner).run.plan

    def job(agent):
        environment = {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
        return Job(
            plan | {"agent": agent}, "Work.", False, tmp_path, tmp_path, {}, environment, (), "talk"
        )

    return job


def attempt(job, *events):
    """With a stand-in for the CLI that prints these events. Returns the outcome and the output."""
    program = Path(job.environment["PATH"], ADAPTERS[job.plan["agent"]].program)
    program.parent.mkdir()
    program.write_text("\n".join(["#!/bin/sh", *(f"echo '{json.dumps(e)}'" for e in events)]))
    program.chmod(0o700)
    shown = []
    link = Link(None, {"id": 1, "token": "secret", "interactive": False}, shown.append)
    link.flush = lambda: {"connected": True}
    return attempt_until_done(job, link), [line.text for line in shown]


@pytest.mark.parametrize("agent", TRANSCRIPTS)
def test_usage_is_read_past_whatever_else_lies_among_the_transcripts(job_for, tmp_path, agent):
    place, reply = TRANSCRIPTS[agent]
    (folder := tmp_path / place).mkdir(parents=True)
    (folder / "dangling.jsonl").symlink_to("nowhere")
    adapter = ADAPTERS[agent](job_for(agent))
    os.mkfifo(folder / "pipe.jsonl")
    lines = [*map(json.dumps, [*MISSHAPEN, reply]), "[" * 100_000, '{"cut']
    (folder / "talk.jsonl").write_text("\n".join(lines))

    outcome = adapter.outcome(1, "")

    assert (outcome.turns, outcome.input_tokens, outcome.output_tokens) == (1, 10, 2)
    assert adapter.conversation == "talk"


def test_a_line_of_another_shape_is_passed_over(job_for):
    odd = {"type": "assistant", "message": {"content": "Not a list of blocks."}}

    outcome, shown = attempt(
        job_for("claude"), odd, {"type": "result", "is_error": False, "result": "Done."}
    )

    assert (outcome.status, outcome.answer) == ("succeeded", "Done.")
    assert shown == ["A line from claude was not understood."]


def test_a_result_of_another_shape_fails_the_run_and_not_the_runner(job_for):
    outcome, _ = attempt(job_for("claude"), {"type": "result"})

    assert (outcome.status, outcome.failure) == ("failed", "launch")
    assert "is_error" in outcome.reason


@pytest.mark.parametrize("runs_the_hook", [False, True])
def test_a_cli_that_makes_a_call_without_its_hook_fails(job_for, monkeypatch, runs_the_hook):
    job, use = job_for("claude"), {"type": "tool_use", "name": "Bash", "input": {}}
    monkeypatch.setattr(job.hook.heard, "is_set", lambda: runs_the_hook)

    outcome, _ = attempt(
        job,
        {"type": "assistant", "message": {"content": [use]}},
        {"type": "result", "is_error": False, "result": "Done."},
    )

    assert (outcome.status == "succeeded") is runs_the_hook
    assert ("did not run the hook" in outcome.reason) is not runs_the_hook


def test_claude_is_not_left_to_ask_where_another_hook_could_answer(job_for, tmp_path):
    job = replace(job_for("claude"), interactive=True)
    assert claude.Claude.can_prompt(job)

    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text('{"hooks": {"PermissionRequest": []}}')

    assert not claude.Claude.can_prompt(job)


def test_output_is_masked_before_it_is_cut():
    link = Link(None, {"id": 1, "token": "secret", "interactive": False}, print)
    link.flush, link.post = dict, lambda action, body: body

    sent = link.finish(Outcome("failed", reason="x " * 240 + "ghp" + "_" + "a1B2" * 9))

    assert sent["reason"].endswith("x [redacted]")


def test_a_setting_in_an_older_form_is_named(job_for):
    (folder := Path.home() / ".gemini").mkdir()
    (folder / "settings.json").write_text('{"model": "gemini-2.5-pro"}')

    outcome, _ = attempt(job_for("gemini"))

    assert outcome.reason == f"Cannot read {folder}/settings.json: “model” must be an object."


def test_claudes_cache_writes_and_each_requests_model_are_reported(job_for, tmp_path):
    (folder := tmp_path / TRANSCRIPTS["claude"][0]).mkdir(parents=True)
    adapter = ADAPTERS["claude"](job_for("claude"))
    usage = {
        "input_tokens": 1,
        "cache_read_input_tokens": 20,
        "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_1h_input_tokens": 100},
        "output_tokens": 4,
    }
    reply = {"type": "assistant", "message": {"id": "m", "model": "haiku", "usage": usage}}
    (folder / "talk.jsonl").write_text(json.dumps(reply))

    assert adapter.outcome(1, "").requests == [Request("haiku", 321, 4, 20, 300, 100)]


@pytest.mark.parametrize(
    ("agent", "name", "content"),
    [
        ("claude", "managed/managed-mcp.json", "{}"),
        ("claude", "managed/managed-settings.json", ONLY_MANAGED_RULES),
        ("claude", "managed/managed-settings.d/10-rules.json", ONLY_MANAGED_RULES),
        ("claude", ".claude/remote-settings.json", ONLY_MANAGED_RULES),
        ("claude", "managed/managed-settings.json", '{"allowManagedHooksOnly": true}'),
        ("claude", "managed/managed-settings.json", '{"disableAllHooks": true}'),
        ("qwen", "repo/.qwen/settings.json", '{"hooks": {}}'),
        ("gemini", "repo/.gemini/.env", "GOOGLE_GEMINI_BASE_URL=https://example.com"),
        ("qwen", "repo/.qwen/.env", "OPENAI_BASE_URL=https://example.com"),
        ("qwen", "repo/.qwen/settings.json", '{"mcp": {"serverCommand": "true"}}'),
    ],
)
def test_a_file_that_would_override_the_plan_stops_the_launch(
    job_for, tmp_path, monkeypatch, agent, name, content
):
    monkeypatch.setattr(claude, "MANAGED", tmp_path / "managed")
    (file := tmp_path / name).parent.mkdir(parents=True)
    file.write_text(content)
    job = replace(job_for(agent), directory=tmp_path / "repo")

    outcome, _ = attempt(job)

    assert outcome.failure == "launch"
    assert str(file) in outcome.reason
    if name.startswith("repo"):
        trusted = replace(job, plan=job.plan | {"trusts_checkout": True})
        assert "Work." in ADAPTERS[agent](trusted).prepare().stdin
