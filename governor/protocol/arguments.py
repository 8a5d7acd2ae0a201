"""The `run` command's arguments and replies, the same in a shell, the web terminal and chat."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

import click

from agentsettings.common.characters import printable
from capabilities.agents import Agent

if TYPE_CHECKING:  # It brings in the whole policy, which most commands have no use for.
    from governor.protocol.plan import Plan

AGENTS = [agent.value for agent in Agent]
EFFORTS = ["minimal", "low", "medium", "high", "max"]

PROMPT = click.Option(
    ["-p", "--prompt"], help="Run headless on this prompt. A lone - reads it from standard input."
)
RUN_PARAMETERS: list[click.Parameter] = [
    click.Argument(["project"], required=False),
    click.Argument(["agent"], required=False, metavar="AGENT"),
    click.Option(
        ["--profile"],
        metavar="SLUG",
        help="A shared profile, or me/SLUG for one of your own. "
        "By default your active one, the project's or the workspace's.",
    ),
    PROMPT,
    click.Option(["--model"]),
    click.Option(["--effort"], type=click.Choice(EFFORTS)),
    click.Option(["--max-turns"], type=click.IntRange(min=1)),
    click.Option(["--dry-run"], is_flag=True, help="Print the plan, and start nothing."),
    click.Option(["--json", "as_json"], is_flag=True, help="With --dry-run, print it as JSON."),
]


class RunCommand(click.Command):
    """Reads `[PROJECT] AGENT`, and sets what follows `--` aside as `arguments`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        if ctx.resilient_parsing:  # A shell is completing the line.
            return rest
        project, agent = ctx.params["project"], ctx.params["agent"]
        if agent is None:
            project, agent = None, project
        if (agent or "").lower() not in AGENTS:
            problem = "AGENT is missing. It is" if agent is None else f"The AGENT {agent!r} is not"
            raise click.UsageError(f"{problem} one of {', '.join(AGENTS)}.", ctx)
        ctx.params |= {"project": project, "agent": agent.lower(), "arguments": args[end + 1 :]}
        return rest


def describe_plan(plan: "Plan") -> str:
    """What --dry-run prints."""
    origins = plan["origins"]
    settings = ("agent", "model", "effort", "max_turns", "execution_mode", "autonomy")
    rows = {
        "profile": profile_in(plan) or "none",
        **{name: f"{plan.get(name) or 'not set'} ({origins[name]})" for name in settings},
        "overlays": ", ".join(plan["overlays"]) or "none",
        "why this model": plan["model_reason"],
        "native tools": ", ".join(plan["native_tools"]) or "none",
        "tools": f"{', '.join(plan['tools'])} ({origins['tools']})",
        **({"tool tokens": f"{plan['tool_tokens']:,}"} if "tool_tokens" in plan else {}),
        "skills": ", ".join(plan["skills"]) or "none",
    }
    lines = [f"{name.replace('_', ' '):<16}{value}" for name, value in rows.items()]
    lines += [f"{'warning':<16}{warning}" for warning in plan["warnings"]]
    return printable("\n".join([*lines, "", plan["system_prompt"]]).strip())


def profile_in(plan: "Plan") -> str | None:
    if personal := plan.get("personal_profile"):
        return f"{personal['handle']} (made from {plan['profile']})"
    return plan["profile"]


def naming_profile(refusal: str, slug: str, enabled: Iterable[str]) -> str:
    """The server's refusal of a --profile is one fixed sentence, which does not name it."""
    typed, known = slug[:100].lower(), list(enabled)
    guesses = [f"me/{typed}"] if f"me/{typed}" in known else get_close_matches(typed, known, n=1)
    hint = f" Did you mean “{guesses[0]}”?" if guesses else ""
    return printable(f"{refusal}: no enabled profile is called “{slug[:100]}”.{hint}")
