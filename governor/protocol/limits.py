"""Fitting a plan to what its CLI can do. The server warns of each gap, and the adapter obeys."""

import re
from collections.abc import Iterator

from capabilities.agents import Agent
from governor.protocol.plan import Plan


def effort_of(plan: Plan) -> str | None:
    """The plan's effort, or the nearest one that its CLI and its model have."""
    traits, effort = Agent(plan["agent"]).traits, plan["effort"]
    if effort == "max":
        for models, top in traits.top_effort.items():
            if re.match(models, plan["model"] or ""):
                return top
    return effort and traits.nearest_effort.get(effort, effort)


def unhonoured(plan: Plan, *, interactive: bool) -> Iterator[str]:
    """A warning for each setting of the plan that its CLI cannot honour."""
    traits, natives = Agent(plan["agent"]).traits, plan["native_tools"]
    if (effort := effort_of(plan)) != plan["effort"]:
        lacking = "This CLI" if plan["effort"] in traits.nearest_effort else plan["model"]
        yield f"{lacking} has no {plan['effort']} effort, so it uses {effort}."
    if traits.searches_unseen and "web" in natives and not plan.get("may_search_unseen"):
        yield f"No hook sees {traits.label}'s web search, and a rule covers it, so it is off."
    if plan["origins"]["max_turns"] != "runner default":
        if traits.limits_turns == "never":
            yield f"{traits.label} has no turn limit, so max turns is ignored."
        if traits.limits_turns == "headless" and interactive:
            yield f"{traits.label} has no turn limit when interactive, so max turns is ignored."
    if traits.reads_through_shell and ("read" in natives) != ("shell" in natives):
        yield (
            f"{traits.label} reads files through its shell, "
            "so it can read only if it has the shell."
        )
    if not traits.can_skip_project_instructions and "project" not in plan["instruction_scopes"]:
        yield f"{traits.label} CLI cannot leave out all of the project's instruction files."


def unhonoured_in_session(plan: Plan) -> Iterator[str]:
    """The same for a client that its person started. Its hook sees to a Fixed model."""
    settings = {
        "effort": plan["effort"],
        "max turns": plan["origins"]["max_turns"] != "runner default",
        "timeout": plan["timeout_minutes"],
        "base prompt": plan["base_prompt"],
        "choice of instruction files": {"global", "project"} - set(plan["instruction_scopes"]),
        "fallback models": plan["retry"]["model_fallback"],
        "post-flight checks": plan["post_flight_checks"],
        "review": plan["require_review"],
    }
    if names := ", ".join(name for name, is_set in settings.items() if is_set):
        yield f"The client does not honour these settings of the profile: {names}."
