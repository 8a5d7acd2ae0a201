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
        "claude --disallowedTools WebFetch --no-chrome -n spike",
        "codex -i shot.png --image=screen.png -c model_reasoning_effort=high --no-alt-screen",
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
        ("claude -vc", "-vc"),
        ("claude --no-session-persistence", "--no-session-persistence"),
        ("codex -c features.hooks=false", "-c features.hooks"),
        ("codex -c model=o3", "-c model"),
        ("codex --config=mcp_servers.gw.url=x", "--config mcp_servers.gw.url"),
        ("codex -c model_verbosity=low --disable hooks", "--disable"),
        ("codex -sdanger-full-access", "-sdanger-full-access"),
        ("codex exec hello", "exec"),
        ("gemini -dy", "-dy"),
        ("gemini --y", "--y"),
        ("gemini --approvalMode yolo", "--approvalMode"),
        ("gemini --no-skip-trust", "--no-skip-trust"),
        ("gemini --skip-trust=false", "--skip-trust"),
        ("qwen --no-chat-recording", "--no-chat-recording"),
        ("qwen --safe-mode.on", "--safe-mode.on"),
        ("claude --new-in-the-next-release", "--new-in-the-next-release"),
        ("claude --remote-control", "--remote-control"),
        ("claude --dangerously-skip", "--dangerously-skip"),
        ("claude -- mcp", "--"),
        ("claude --verbose purge", "purge"),
        ("codex debug", "debug"),
        ("gemini -d1y", "-d1y"),
        ("gemini -dm flash", "-dm"),
        ("qwen --openai-base-url https://other.example", "--openai-base-url"),
    ],
)
def test_one_that_would_undo_the_profile_is_refused_by_name(line, named):
    with pytest.raises(click.UsageError) as refusal:
        passed(line)
    assert refusal.value.message.startswith(f"{named} cannot be passed on: ")


@pytest.mark.parametrize("model", ["--model o3", "--model=o3", "-m o3", "-m=o3"])
def test_a_model_goes_in_the_plan_instead(model):
    found = passed(f"codex {model} --no-alt-screen")
    assert (found.model, found.arguments) == ("o3", ["--no-alt-screen"])


@pytest.mark.parametrize("line", ["claude --model", "claude --name -- --bare", "qwen -i --yolo"])
def test_an_option_is_never_taken_for_a_value(line):
    with pytest.raises(click.UsageError, match="a value"):
        passed(line)


@pytest.mark.parametrize("option", ["--model haiku", "--fallback-model haiku"])
def test_a_fixed_model_rules_out_any_other(option):
    passed("claude --model opus").require_keeping_to("opus")
    with pytest.raises(click.UsageError, match=f"{option.split()[0]}.* fixed to opus"):
        passed(f"claude {option}").require_keeping_to("opus")
