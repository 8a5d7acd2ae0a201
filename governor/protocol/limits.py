"""What each CLI cannot honour. The server puts these in a plan, and adapters act on them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# A headless run of any other CLI has no way to put a question to the inbox.
ASKS_THROUGH_THE_INBOX = {"claude"}
# The nearest effort that a CLI has, where it lacks the profile's.
NEAREST_EFFORT = {
    "claude": {"minimal": "low"},
    "codex": {"minimal": "low"},
    "gemini": {"minimal": "low", "medium": "high", "max": "high"},
    "qwen": {"minimal": "low"},
    "openrouter": {"minimal": "low"},
}
# Codex sends an effort unchecked, and these models stop short of max.
TOP_EFFORT = {r"gpt-5\.[2-5]\b|gpt-5\.1-codex-max": "xhigh", r"gpt-5(\.1)?(-|$)|o\d": "high"}


def effort_of(plan: Mapping[str, Any]) -> str | None:
    effort: str | None = plan["effort"]
    if (plan["agent"], effort) == ("codex", "max"):
        tops = (top for models, top in TOP_EFFORT.items() if re.match(models, plan["model"] or ""))
        return next(tops, effort)
    return effort and NEAREST_EFFORT[plan["agent"]].get(effort, effort)


def native_tools_of(plan: Mapping[str, Any], *, interactive: bool) -> list[str]:
    """Those that the CLI is launched with: one that should ask and cannot is left out."""
    can_ask = interactive or plan["agent"] in ASKS_THROUGH_THE_INBOX
    return [n for n in plan["native_tools"] if can_ask or n not in plan["native_tools_that_ask"]]


def unhonoured(plan: Mapping[str, Any], *, interactive: bool) -> Iterator[str]:
    agent, natives = plan["agent"], native_tools_of(plan, interactive=interactive)
    if (effort := effort_of(plan)) != plan["effort"]:
        lacking = "This CLI" if plan["effort"] in NEAREST_EFFORT[agent] else plan["model"]
        yield f"{lacking} has no {plan['effort']} effort, so it uses {effort}."
    if dropped := [name for name in plan["native_tools"] if name not in natives]:
        yield f"Headless, this CLI cannot ask for approval, so it has no {' or '.join(dropped)}."
    if plan["origins"]["max_turns"] != "runner default":
        if agent == "codex":
            yield "Codex has no turn limit, so max turns is ignored."
        if agent == "claude" and interactive:
            yield "Claude Code has no turn limit when interactive, so max turns is ignored."
    if agent == "codex" and ("read" in natives) != ("shell" in natives):
        yield "Codex reads files through its shell, so it can read only if it has the shell."
    if agent == "gemini" and "project" not in plan["instruction_scopes"]:
        yield "Gemini CLI cannot leave out all of the project's instruction files."
