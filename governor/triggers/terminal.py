"""Acting on a `run ...` line from the web terminal or chat."""

import json
import re
import shlex
from dataclasses import dataclass
from typing import Any

import click
import pydantic
from django.core.exceptions import ValidationError

from agentsettings.common.errors import Forbidden
from agentsettings.common.validation import require_storable
from agentsettings.workspaces.access import Actor
from agentsettings.workspaces.services.workspaces import DEFAULT_PROJECT
from governor.protocol.arguments import (
    AGENTS,
    RUN_PARAMETERS,
    RunCommand,
    describe_plan,
    naming_profile,
)
from governor.runs.api.schemas import RunIn
from governor.runs.lifecycle.launching import (
    MAX_PROMPT_LENGTH,
    announcement,
    plan_without_launching,
    run_launch,
)
from governor.runs.models import Run, Source
from governor.runs.planning.plans import Task
from profiles.access.runnable import launchable_personal_profiles
from profiles.selectors import ProfileUnavailable

RUN = RunCommand("run", params=RUN_PARAMETERS)
HELP = {"help", "-h", "--help"}
NO_PROMPT = 'A queued run needs a prompt: add -p "what to do".'
UNCLOSED = "A quote is not closed. Put the prompt between a matching pair."

# Phones and chat apps turn quotes and dashes into typographic ones, which `split_line` undoes.
# Each quotation is matched whole, so that the punctuation inside a prompt stays as it was typed.
TYPOGRAPHY = re.compile(
    r"""
      (?P<plain> \\. | '[^']*' | "(?:\\.|[^"\\])*" )
    | (?P<curly> “(?:“[^“”]*”|[^“”])*” | „[^“”]*[“”] | (?<![^\s=])‘.*?’(?!\S) )
    | (?P<unclosed> ["'“„] | (?<![^\s=])‘ )
    | (?P<long_option> (?<!\S)[–—]-?(?=[a-z]{2}) )
    | (?P<short_option> (?<!\S)[–—](?=[a-z]) )
    | (?P<space> \s )
    """,
    re.VERBOSE | re.DOTALL,
)
REPLACEMENTS = {"long_option": "--", "short_option": "-", "space": " "}


@dataclass(frozen=True)
class Reply:
    text: str
    run: Run | None = None


def line_execute(actor: Actor, line: str, source: Source) -> Reply:
    if (options := _parse(line)) is None:
        return Reply(_usage())
    dry_run, as_json = options.pop("dry_run"), options.pop("as_json")
    if options.pop("arguments"):
        raise ValidationError("A queued run takes no arguments after --.")
    if options["project"] is None:
        options["project"] = DEFAULT_PROJECT
    if options["prompt"] == "-":
        raise ValidationError("There is no standard input here. Put the prompt after -p.")
    if not dry_run and not (options["prompt"] or "").strip():
        raise ValidationError(NO_PROMPT)
    launch = {**_launch_of(options, is_preview=dry_run), "source": source, "queue": True}
    try:
        if dry_run:
            plan = plan_without_launching(actor, **launch)
            return Reply(json.dumps(plan, indent=2) if as_json else describe_plan(plan))
        run = run_launch(actor, **launch).run
    except ProfileUnavailable as refusal:
        if not options["profile"]:
            raise
        slugs = actor.workspace.profiles.filter(enabled=True).values_list("slug", flat=True)
        own = [personal.handle for personal in launchable_personal_profiles(actor)]
        raise Forbidden(naming_profile(str(refusal), options["profile"], [*slugs, *own])) from None
    return Reply(announcement(run), run)


def split_line(line: str) -> list[str]:
    try:
        return shlex.split(TYPOGRAPHY.sub(_as_in_a_shell, line))
    except ValueError:
        raise ValidationError("The line ends in a backslash.") from None


def _as_in_a_shell(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "plain":
            return "" if found[0] == "\\\n" else found[0]
        case "curly":
            return shlex.quote(found[0][1:-1])
        case "unclosed":
            raise ValidationError(UNCLOSED)
    return REPLACEMENTS[str(found.lastgroup)]


def _parse(line: str) -> dict[str, Any] | None:
    """The options, or None if the line asks for help."""
    require_storable(line)
    if len(line) > MAX_PROMPT_LENGTH:
        raise ValidationError(f"The limit is {MAX_PROMPT_LENGTH:,} characters.")
    words = split_line(line)
    if words and words[0].lower() == "agentsettings":
        del words[0]
    if not words or words[0].lower() in HELP:
        return None
    if words[0].lower() != "run":
        raise ValidationError(f"There is no command “{words[0]}” here. Try run, or help.")
    context = _context()
    try:
        RUN.parse_args(context, words[1:])
    except click.UsageError as error:
        if isinstance(error, click.NoSuchOption) and error.option_name in HELP:
            return None
        raise ValidationError(error.format_message()) from None
    return context.params


def _usage() -> str:
    context, page = _context(), click.HelpFormatter(width=80)
    RUN.format_usage(context, page)
    page.write_paragraph()
    page.write_text(f"Queue a run. AGENT is one of {', '.join(AGENTS)}.")
    page.write_text("Here -p is required, and there is no standard input.")
    RUN.format_options(context, page)
    return page.getvalue().rstrip()


def _context() -> click.Context:
    # Click's own help option would print to the server's output.
    return click.Context(RUN, info_name="run", help_option_names=[])


def _launch_of(options: dict[str, Any], *, is_preview: bool) -> dict[str, Any]:
    """Checks the options against the API's schema, so that both have the same limits."""
    try:
        body = RunIn(**options)
    except pydantic.ValidationError as error:
        raise ValidationError(
            [f"--{str(e['loc'][0]).replace('_', '-')}: {e['msg']}." for e in error.errors()]
        ) from None
    choices = body.model_dump(mode="json", include={"agent", "model", "effort", "max_turns"})
    task = Task(body.prompt or "", is_preview=is_preview, **choices)
    return {"project": body.project, "profile": body.profile, "task": task}
