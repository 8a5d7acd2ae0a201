"""What a person at the terminal is told. Only the answer goes to standard output."""

import sys
import textwrap
from typing import Any

import click

from agentsettings.common.characters import dollars, printable
from governor.protocol.arguments import profile_in
from governor.protocol.outcomes import Line
from governor.protocol.plan import Plan

MARKS = {"message": ("●", None), "tool": ("→", "cyan"), "notice": ("!", "yellow")}
COLORS = {"succeeded": "green", "failed": "red", "blocked": "red"}


def show(line: Line) -> None:
    mark, color = MARKS[line.kind]
    text = textwrap.shorten(line.text, 160, placeholder="…") if line.kind == "tool" else line.text
    click.echo(f"{click.style(mark, fg=color)} {printable(text)}", err=True)


def announce(launch: dict[str, Any], page: str) -> None:
    plan: Plan = launch["plan"]
    facts = [profile_in(plan) or "no profile", plan["agent"], plan["model"] or "its default model"]
    title = click.style(f"Run {launch['id']}", bold=True)
    click.echo(f"{title} · {' · '.join(facts)} · {len(plan['tools'])} tools · {page}", err=True)
    for warning in plan["warnings"]:
        show(Line("notice", warning))


def conclude(run: dict[str, Any]) -> None:
    facts = [click.style(run["status"].replace("_", " "), fg=COLORS.get(run["status"], "yellow"))]
    if run["turns"] is not None:
        facts.append(f"{run['turns']} turns")
    if run["input_tokens"] is not None:
        facts.append(f"{run['input_tokens']:,} tokens in, {run['output_tokens'] or 0:,} out")
    cost = run["cost_usd"]
    facts.append("unpriced" if cost is None else f"{dollars(cost)} {run['cost_basis']}")
    click.echo(f"Run {run['id']} {' · '.join(facts)}", err=True)
    if run["status_reason"]:
        click.echo(printable(run["status_reason"]), err=True)
    # A terminal has just shown the answer, as the agent's last message.
    if run["answer"] and not (sys.stdout.isatty() and sys.stderr.isatty()):
        click.echo(printable(run["answer"]))
    for action in run["actions"]:
        if action["command"]:
            click.echo(f"{printable(action['label'])}: {action['command']}", err=True)
