"""The subcommands that launch agents. Each imports what it needs, so that help is instant."""

import sys
from pathlib import Path
from typing import Any

import click

from governor.protocol.arguments import AGENTS, PROMPT, RUN_PARAMETERS, RunCommand

RUN_HELP = f"""Launch an agent here, under a profile: headless with -p, else interactive.

AGENT is {", ".join(AGENTS[:-1])} or {AGENTS[-1]}. PROJECT is by default the one whose
repository is this checkout's remote, or else `default`.

What follows -- goes to the agent's CLI, unless it would undo the profile. Write each option in
full, as a word of its own.

A headless run prints its progress to standard error, and its answer to standard output. It exits 0
if it succeeded or needs review, 130 if it was cancelled, and otherwise 1.
"""


@click.command(cls=RunCommand, params=RUN_PARAMETERS, help=RUN_HELP)
def run(
    prompt: str | None, dry_run: bool, as_json: bool, arguments: list[str], **request: Any
) -> None:
    from governor.runner import local

    prompt = _read_prompt(prompt, needs_terminal=not dry_run)
    request |= {"prompt": prompt, "local": True, "interactive": prompt is None}
    if dry_run:
        local.print_plan(request, arguments, as_json=as_json)
    else:
        raise SystemExit(local.run(request, arguments))


@click.command(params=[PROMPT])
@click.argument("run_id", type=click.IntRange(min=1), metavar="RUN")
@click.option(
    "--action", type=click.IntRange(min=1), metavar="N", help="Take an action that it offers."
)
def resume(run_id: int, prompt: str | None, action: int | None) -> None:
    """Carry on the conversation of one of your runs, from the directory that it ran in.

    It is a new run, under the profile as that is now. It also works after the launcher has died.
    """
    from governor.runner import local

    raise SystemExit(local.resume(run_id, _read_prompt(prompt, needs_terminal=not action), action))


@click.command()
@click.argument("rating", type=click.Choice(["good", "bad"]))
@click.argument("run_id", type=click.IntRange(min=1), metavar="[RUN]", required=False)
def rate(rating: str, run_id: int | None) -> None:
    """Tell the governor how a run or session went.

    RUN is by default your latest in this checkout's repository, or else your latest anywhere.
    """
    from governor.runner import rating as client

    click.echo(client.rate(run_id, success=rating == "good"))


@click.command()
@click.option(
    "--group", "groups", multiple=True, metavar="G", help="Serve only these of the token's groups."
)
@click.option("--once", is_flag=True, help="Execute at most one run, then exit.")
@click.option("--open-pr", is_flag=True, help="Open a pull request for each branch, with gh.")
@click.option(
    "--hide",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="Another file or folder to keep out of isolated runs' sight.",
)
@click.option(
    "--show",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder in this user's home that isolated runs may read.",
)
@click.option(
    "--unisolated", is_flag=True, help="Take runs that need a sandbox even if there is none here."
)
def runner(
    groups: tuple[str, ...],
    once: bool,
    open_pr: bool,
    hide: tuple[Path, ...],
    show: tuple[Path, ...],
    unisolated: bool,
) -> None:
    """Claim and execute queued runs.

    Set AGENTSETTINGS_URL, and AGENTSETTINGS_TOKEN to a token from Machines → Runners.

    SIGTERM or Ctrl-C lets the current run finish. A second one stops at once, and the run is then
    queued again or fails.
    """
    from governor.runner import isolation
    from governor.runner.claimed import claiming, execution

    sandbox = isolation.find_sandbox(hide, [path.absolute() for path in show])
    machine = execution.Machine(sandbox, opens_pull_requests=open_pr)
    claiming.serve(machine, list(groups), once=once, unisolated=unisolated)


def _read_prompt(prompt: str | None, *, needs_terminal: bool) -> str | None:
    if prompt is None:
        if needs_terminal and not sys.stdin.isatty():
            raise click.UsageError("An interactive run needs a terminal. Give a prompt with -p.")
        return None
    if prompt == "-":
        try:
            prompt = click.open_file("-", encoding="utf-8-sig").read()
        except UnicodeDecodeError:
            raise click.UsageError("The prompt on standard input is not UTF-8 text.") from None
    if not prompt.strip():
        raise click.UsageError("The prompt is empty.")
    return prompt
