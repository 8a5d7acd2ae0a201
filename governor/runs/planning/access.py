"""What a run may do: its profile's access, under its overlays, with what its launch added."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.models import Project
from governor.protocol.plan import Limit, Plan
from governor.runs.models import Purpose, Run
from profiles.access.overlays import (
    Layer,
    layer_of,
    layers_for,
    limits_of,
    narrowed,
    winner,
)
from profiles.access.resolution import resolve_access
from profiles.models import Profile
from profiles.overlays.rules import model_problem
from profiles.policy import Access
from profiles.policy.access import RUN_FILES
from profiles.policy.widening import common_calls

DELEGATED = "a run that another delegated a task to"
JUDGING = "a run that was started to judge another"

PREFERENCES = {"model": "model", "effort": "reasoning_effort", "theme": "theme"}
"""A plan's key, and the overlay's field that sets it."""
INHERITED = "overlay of the run that started this one"


def access_now(run: Run) -> Access:
    """Stored overlays are read afresh, so a change to one applies from the run's next call."""
    if run.profile and (proposed := run.plan.get("proposed")):
        access = access_on_trial(run.profile, run.project, proposed)
    else:
        access = resolve_access(run.workspace, run.profile, run.project)
    return narrowed(access, layers_of(run))


def access_of_run(access: Access, plan: Plan) -> Access:
    return with_abilities(
        access,
        plan.get("beside_agent", ()),
        delegated=plan.get("delegated", False),
        judges=plan.get("judges", False),
    )


def with_abilities(
    access: Access,
    beside_agent: Iterable[str] | None,
    *,
    delegated: bool,
    judges: bool,
) -> Access:
    """Adds what a run has because of how it was launched, and not because of its profile.

    `beside_agent` is None while the launcher can still be asked to start any server.
    """
    wanted = {DELEGATED: delegated, JUDGING: judges}
    switches = access.switches | {switch for switch, is_on in wanted.items() if is_on}
    if judges:
        switches -= {RUN_FILES}
    relayed = None if beside_agent is None else frozenset(beside_agent)
    return replace(access, switches=switches, relayed=relayed)


def access_on_trial(profile: Profile, project: Project | None, values: Mapping[str, Any]) -> Access:
    """What the profile allows both with and without the values, which nobody has approved yet."""
    now = resolve_access(profile.workspace, profile, project)
    if not values:
        return now
    then = resolve_access(profile.workspace, as_proposed(profile, values), project)
    if (now.memory, now.skills, now.files) != (then.memory, then.skills, then.files):
        # The tools for those read the saved profile, so they could not be held to both.
        raise Conflict(
            "A proposal that changes access to memory, skills or run files cannot be audited."
        )
    both = common_calls(now, then)
    return replace(both, grants_origin="both the profile and the proposal")


def as_proposed(profile: Profile, values: Mapping[str, Any]) -> Profile:
    """A copy, which must never be saved."""
    proposed = copy(profile)
    for name, value in values.items():
        setattr(proposed, name, value)
    return proposed


def layers_of(run: Run) -> list[Layer]:
    return [*_limits_in(run.plan), *stored_layers_of(run)]


def stored_layers_of(run: Run) -> list[Layer]:
    """Weakest first. An evaluation leaves out its person's own overlay."""
    person = None if run.purpose == Purpose.EVALUATION else run.person
    personal = [layer_of(run.personal_profile)] if run.uses_personal_profile else []
    return [*layers_for(run.profile, run.project, person), *personal]


def limits_handed_on(parent: Run | None, follows: Run | None) -> list[Layer]:
    """A run cannot shed its overlays by starting another, nor by editing its checkout."""
    if parent:  # A hand-off also follows its parent, whose layers include its thread's limits.
        return [Layer(INHERITED, limit.values) for limit in limits_of(layers_of(parent))]
    return _limits_in(follows.plan) if follows else []


def preferred(
    profile: Profile | None, agent: str, layers: list[Layer]
) -> tuple[dict[str, tuple[str, str]], list[str]]:
    """The value and origin of each plan key that the layers set, and what to warn of."""
    found = {
        key: (layer.values[name], layer.origin)
        for key, name in PREFERENCES.items()
        if (layer := winner(layers, name))
    }
    if profile and "model" in found and (why := model_problem(profile, agent, found["model"][0])):
        _, origin = found.pop("model")
        return found, [f"The model of the {origin} was ignored. {why}"]
    return found, []


def as_limits(layers: Iterable[Layer]) -> list[Limit]:
    return [{"origin": layer.origin, "values": layer.values} for layer in layers]


def _limits_in(plan: Plan) -> list[Layer]:
    return [Layer(**limit) for limit in plan.get("limits", ())]
