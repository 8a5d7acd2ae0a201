"""What follows `--` in `agentsettings run`. The CLI gets it, unless it would undo the profile.

This keeps an old habit or a pasted line from quietly changing a run. It is no lock: the person
owns the machine, and could start the CLI themselves.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import click

from agentsettings.common.characters import printable

HOOK = "it could switch off the hook that applies your rules"
SETTINGS = "it would replace the profile's settings, prompt or tools"
PERMISSIONS = "it would change what the agent may do without asking"
ELSEWHERE = "the agent would work where this run cannot follow it"
OUTPUT = "the launcher reads the CLI's output and its transcript"
PROMPT = "give -p before the --"
RESUME = "use agentsettings resume"
# These are refused only for some values, or under a Fixed model.
CONFIG, MODEL, OTHER_MODELS = "config", "model", "other models"

# By program, with its subcommands as bare words.
OPTIONS: Mapping[str, Mapping[str, str]] = {
    "claude": {
        HOOK: "--bare --safe-mode --restricted",
        SETTINGS: """--settings --setting-sources --managed-settings --mcp-config --tools --agent
            --agents --plugin-dir --plugin-url --system-prompt --system-prompt-file
            --append-system-prompt --append-system-prompt-file --system-prompt-snapshot""",
        PERMISSIONS: """--dangerously-skip-permissions --allow-dangerously-skip-permissions
            --permission-mode --permission-prompts --permission-prompt-tool --allowed-tools""",
        ELSEWHERE: """--bg --background --cloud --remote --environment --teleport --desktop
            --worktree -w --tmux agents attach respawn ultrareview""",
        OUTPUT: "--output-format --input-format --no-session-persistence",
        PROMPT: "--print -p",
        RESUME: "--continue -c --resume -r --from-pr --session-id --fork-session",
        MODEL: "--model",
        OTHER_MODELS: "--fallback-model",
    },
    "codex": {
        HOOK: "--disable --ignore-user-config --trust",
        SETTINGS: "--profile -p --enable --search",
        CONFIG: "--config -c",
        PERMISSIONS: """--dangerously-bypass-approvals-and-sandbox --yolo --full-auto --sandbox -s
            --ask-for-approval -a --approve-for-me --ignore-rules""",
        ELSEWHERE: """--cd -C --worktree --cloud --env --remote agents app-server exec-server
            remote-control queue sandbox""",
        OUTPUT: "--ephemeral",
        PROMPT: "exec e review",
        RESUME: "resume fork",
        MODEL: "--model -m",
        OTHER_MODELS: "--oss --local-provider",
    },
    "gemini": {
        HOOK: "--skip-trust",
        SETTINGS: "--allowed-mcp-server-names --extensions -e",
        PERMISSIONS: "--yolo -y --approval-mode --allowed-tools --policy --admin-policy",
        ELSEWHERE: "--worktree -w --sandbox -s --acp --experimental-acp",
        OUTPUT: "--output-format -o",
        PROMPT: "--prompt -p",
        RESUME: "--resume -r --session-file --session-id",
        MODEL: "--model -m",
    },
    "qwen": {
        HOOK: "--bare --safe-mode",
        SETTINGS: """--allowed-mcp-server-names --mcp-config --extensions -e --core-tools
            --system-prompt --max-subagent-depth""",
        PERMISSIONS: "--yolo -y --approval-mode --allowed-tools",
        ELSEWHERE: "--worktree --sandbox -s --acp --experimental-acp serve channel sandbox",
        OUTPUT: "--output-format -o --input-format --chat-recording",
        PROMPT: "--prompt -p review",
        RESUME: "--continue -c --resume -r --session-id --fork-session",
        MODEL: "--model -m",
        OTHER_MODELS: "--fallback-model",
    },
}
# Every other short option of these programs is a switch, so more can follow it in one word.
SHORT_WITH_VALUE = {"claude": {"-d", "-n"}, "codex": {"-i", "-o"}}
# The rest of Codex's settings are ours to write.
HARMLESS_CONFIG = re.compile(r"(model_reasoning_\w+|model_verbosity|tui\.\w+)=")


@dataclass
class Passed:
    arguments: list[str] = field(default_factory=list)
    model: str | None = None
    """Taken out of the arguments, to go in the plan."""
    other_models: list[str] = field(default_factory=list)
    """The options that a Fixed model rules out."""

    def require_keeping_to(self, fixed_model: str) -> None:
        another = [f"--model {self.model}"] if self.model not in {None, fixed_model} else []
        for option in [*another, *self.other_models]:
            raise _refusal(option, f"the profile is fixed to {fixed_model}")


def passed_to(program: str, arguments: Sequence[str]) -> Passed:
    """Raises a `UsageError` that names the first argument which cannot be passed on."""
    if arguments and program not in OPTIONS:
        raise click.UsageError(f"{program} takes no arguments after --.")
    passed, words = Passed(), list(arguments)
    while words and words[0] != "--":  # The CLI takes what follows a second one as text.
        word = words.pop(0)
        name, value, reason = _listed_in(word, program)
        if reason == MODEL:
            passed.model = value or (words.pop(0) if words else "")
            if not (passed.model and word.startswith(name)):
                raise click.UsageError(f"Give {name} as a word of its own, and a model.")
            continue
        if reason == CONFIG:
            if not HARMLESS_CONFIG.match(setting := value or "".join(words[:1])):
                raise _refusal(f"{name} {setting.partition('=')[0]}", SETTINGS)
        elif reason == OTHER_MODELS:
            passed.other_models.append(name)
        elif reason:
            raise _refusal(name, reason)
        passed.arguments.append(word)
    passed.arguments += words
    return passed


def _listed_in(word: str, program: str) -> tuple[str, str, str]:
    """The first listed option that the word holds, the value attached to it, and its group."""
    for name, value in _options_in(word, SHORT_WITH_VALUE.get(program, set())):
        spellings = {_plain(name), _plain(re.sub("^--no-", "--", name))}
        for reason, names in OPTIONS[program].items():
            if spellings & set(map(_plain, names.split())):
                return name, value, reason
    return "", "", ""


def _options_in(word: str, with_value: set[str]) -> Iterator[tuple[str, str]]:
    """Each option that the word may hold, and what follows it there. `-dy` holds two."""
    if word.startswith("--"):
        name, _, value = word.partition("=")
        yield name.partition(".")[0], value
    elif letters := re.match(r"-([a-zA-Z]+)", word):
        for end, letter in enumerate(letters[1], start=2):
            yield f"-{letter}", word[end:].removeprefix("=")
            if f"-{letter}" in with_value:
                return
    else:
        yield word, ""


def _plain(name: str) -> str:
    """Some parsers also take `--approvalMode` for `--approval-mode`, and `--y` for `-y`."""
    if not name.startswith("--"):
        return name
    return name[1:] if len(name) == 3 else "--" + name.replace("-", "").lower()


def _refusal(option: str, reason: str) -> click.UsageError:
    return click.UsageError(printable(f"{option} cannot be passed on: {reason}."))
