import shlex

import click
import pytest

from governor.runner.agents import ADAPTERS
from governor.runner.passing_on import OPTIONS, passed_to


def passed(line):
    program, *arguments = shlex.split(line)
    return passed_to(program, arguments)


def test_every_cli_has_its_options_listed():
    assert set(OPTIONS) == {adapter.program for adapter in ADAPTERS.values()}


@pytest.mark.parametrize(
    "line",
    [
        "claude --add-dir ../docs --verbose 'Why is --bare refused?'",
        "claude --disallowedTools WebFetch --no-chrome -nspike",
        "claude -- --bare",
        "codex -i shot.png -iscreen.png -c model_reasoning_effort=high --no-alt-screen",
        "gemini -d --include-directories=../docs -i hello",
        "qwen --screen-reader --append-system-prompt 'Be brief.'",
    ],
)
def test_ordinary_arguments_go_on_as_they_are(line):
    assert passed(line).arguments == shlex.split(line)[1:]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("claude --verbose --bare", "--bare"),
        ("claude --settings={}", "--settings"),
        ("claude --mcp-config mine.json", "--mcp-config"),
        ("claude --dangerously-skip-permissions", "--dangerously-skip-permissions"),
        ("claude --allowedTools Bash", "--allowedTools"),
        ("claude -vc", "-c"),
        ("claude --no-session-persistence", "--no-session-persistence"),
        ("codex -c features.hooks=false", "-c features.hooks"),
        ("codex -cmodel=o3", "-c model"),
        ("codex --config=mcp_servers.gw.url=x", "--config mcp_servers.gw.url"),
        ("codex -c model_verbosity=low --disable hooks", "--disable"),
        ("codex -sdanger-full-access", "-s"),
        ("codex exec hello", "exec"),
        ("gemini -dy", "-y"),
        ("gemini --y", "--y"),
        ("gemini --approvalMode yolo", "--approvalMode"),
        ("gemini --no-skip-trust", "--no-skip-trust"),
        ("gemini --skip-trust=false", "--skip-trust"),
        ("qwen --no-chat-recording", "--no-chat-recording"),
        ("qwen --safe-mode.on", "--safe-mode"),
    ],
)
def test_one_that_would_undo_the_profile_is_refused_by_name(line, named):
    with pytest.raises(click.UsageError) as refusal:
        passed(line)
    assert refusal.value.message.startswith(f"{named} cannot be passed on: ")


@pytest.mark.parametrize("model", ["--model o3", "--model=o3", "-m o3", "-mo3", "-m=o3"])
def test_a_model_goes_in_the_plan_instead(model):
    found = passed(f"codex {model} --no-alt-screen")
    assert (found.model, found.arguments) == ("o3", ["--no-alt-screen"])


@pytest.mark.parametrize("line", ["claude --model", "gemini -dm flash"])
def test_a_model_that_cannot_be_told_apart_is_refused(line):
    with pytest.raises(click.UsageError, match="a word of its own"):
        passed(line)


@pytest.mark.parametrize("option", ["--model haiku", "--fallback-model haiku"])
def test_a_fixed_model_rules_out_any_other(option):
    passed("claude --model opus").require_keeping_to("opus")
    with pytest.raises(click.UsageError, match=f"{option.split()[0]}.* fixed to opus"):
        passed(f"claude {option}").require_keeping_to("opus")
