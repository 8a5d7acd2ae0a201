"""What follows `--` in `agentsettings run`. The CLI gets only what is known to keep the profile.

This keeps an old habit or a pasted line from quietly changing a run. It is no lock: the person
owns the machine, and could start the CLI themselves.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from agentsettings.common.characters import printable

# By program, in exactly these spellings. One that ends in `=` takes a value.
OPTIONS = {
    "claude": """--model= --fallback-model= --effort= --add-dir= --name= -n= --verbose --debug -d
        --debug-file= --ide --no-chrome --ax-screen-reader --autocompact= --max-budget-usd=
        --json-schema= --disallowed-tools= --disallowedTools= --disable-slash-commands""",
    "codex": """--model= -m= --oss --local-provider= --config= -c= --add-dir= --image= -i=
        --no-alt-screen --output-last-message= -o= --output-schema= --color=""",
    "gemini": """--model= -m= --include-directories= --prompt-interactive= -i= --debug -d
        --screen-reader""",
    "qwen": """--model= -m= --fallback-model= --include-directories= --add-dir=
        --prompt-interactive= -i= --debug -d --screen-reader --append-system-prompt=
        --output-style= --max-wall-time= --max-tool-calls= --json-schema=""",
}
MODEL, CONFIG = {"--model", "-m"}, {"--config", "-c"}
OTHER_MODELS = {"--fallback-model", "--oss", "--local-provider"}
# The rest of Codex's settings are ours to write.
HARMLESS_CONFIG = re.compile(r"(model_reasoning_\w+|model_verbosity|tui\.\w+)=")
SUBCOMMAND = re.compile(r"[a-z][a-z\d_-]*")
OURS = "give -p before the --, and use agentsettings resume to carry on a run"
LAUNCHERS_OWN = {
    "-p",
    "--print",
    "--prompt",
    "exec",
    "-c",
    "--continue",
    "-r",
    "--resume",
    "resume",
}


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
    while words:
        word = words.pop(0)
        name, has_value, value = word.partition("=")
        known = OPTIONS[program].split()
        if f"{name}=" in known:
            # Parsers differ on whether a word that starts with a dash is a value or an option.
            if not has_value and words and not words[0].startswith("-"):
                value = words.pop(0)
            if not value:
                raise click.UsageError(f"Give {name} a value.")
        elif word not in known and (word.startswith("-") or SUBCOMMAND.fullmatch(word)):
            listed = ", ".join(each.rstrip("=") for each in known)
            unknown = f"it is not known to keep to the profile. Give a prompt, or any of {listed}"
            raise _refusal(name, OURS if name in LAUNCHERS_OWN else unknown)

        if name in CONFIG and not HARMLESS_CONFIG.match(value):
            raise _refusal(f"{name} {value.partition('=')[0]}", "the profile decides that setting")
        if name in OTHER_MODELS:
            passed.other_models.append(name)
        if name in MODEL:
            passed.model = value
        else:
            passed.arguments += [word] if has_value or not value else [word, value]
    return passed


def _refusal(option: str, reason: str) -> click.UsageError:
    return click.UsageError(printable(f"{option} cannot be passed on: {reason}."))
