"""The overlays that hold for a run, and what they make of its plan."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.db import transaction

from agentsettings.workspaces.access import begin_change
from capabilities.catalogue import tools_of
from capabilities.tools import Tool
from governor.runner.agents.limits import unhonoured
from governor.runs.abilities import access_of_run
from governor.runs.audit import SYSTEM
from governor.runs.ending import end
from governor.runs.models import Purpose, Run, Status
from governor.runs.trials import access_on_trial
from profiles.models import Profile
from profiles.overlays.checkout import Files, InvalidOverlay, checkout_layer
from profiles.overlays.layers import (
    PERSONAL,
    PROJECT,
    Layer,
    layers_for,
    limits_of,
    narrowed,
    winner,
)
from profiles.overlays.resolved import narrowing
from profiles.overlays.rules import model_problem
from profiles.policy import Access, natives_offered, offered
from profiles.resolution import resolve_access

PREFERENCES = {"model": "model", "effort": "reasoning_effort", "theme": "theme"}
"""A plan's key, and the overlay's field that sets it."""
INHERITED = "overlay of the run that started this one"


def access_now(run: Run) -> Access:
    """Stored overlays are read afresh, so a change to one bites on the run's next call."""
    if run.profile and (proposed := run.plan.get("proposed")):
        access = access_on_trial(run.profile, run.project, proposed)
    else:
        access = resolve_access(run.workspace, run.profile, run.project)
    return narrowed(access, _layers_of(run))


def tools_now(run: Run) -> list[Tool]:
    """What the gateway would offer the run, with its plan as it stands."""
    return offered(access_of_run(access_now(run), run.plan), tools_of(run.workspace))


def limits_handed_on(parent: Run | None, follows: Run | None) -> list[Layer]:
    """A run cannot shed its overlays by starting another, nor by editing its checkout."""
    of_parent = limits_of(_layers_of(parent)) if parent else []
    of_thread = _bound_limits(follows.plan) if follows else []
    return [*(Layer(INHERITED, limit.values) for limit in of_parent), *of_thread]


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


def run_bind_checkout(run: Run, files: Files) -> None:
    """An invalid overlay blocks the run, and is then raised."""
    with transaction.atomic():
        try:
            return _bind(run, files)
        except InvalidOverlay as error:
            end(run, SYSTEM, Status.BLOCKED, str(refusal := error))
    raise refusal


def _bind(run: Run, files: Files) -> None:
    """Once, and only before the agent has connected. An audit measures the profile as stored."""
    begin_change(run.workspace_id)
    run.refresh_from_db()
    is_early = run.status == Status.RUNNING and not run.connected
    if not is_early or run.purpose != Purpose.WORK or run.plan.get("checkout_read"):
        return
    if run.profile and run.project:
        layer, warnings = checkout_layer(run.profile, run.project, files)
        if layer.values:
            warnings += _prefer(run, layer)
            _narrow(run, layer)
            run.plan["overlays"] = list(dict.fromkeys([layer.origin, *run.plan["overlays"]]))
            warnings += unhonoured(run.plan, interactive=run.interactive)
        run.plan["warnings"] = list(dict.fromkeys([*run.plan["warnings"], *warnings]))
        run.plan["checkout_read"] = True
        run.save(update_fields=["plan"])


def _prefer(run: Run, layer: Layer) -> list[str]:
    """The checkout is the weakest overlay, so it sets only what the others and the task left."""
    plan, origins = run.plan, run.plan["origins"]
    found, warnings = preferred(run.profile, plan["agent"], [layer])
    for key, (value, origin) in found.items():
        if origins[key] not in {"task", "profile (fixed)", PROJECT, PERSONAL}:
            plan[key], origins[key] = value, origin
    if origins["model"] == layer.origin:
        plan["model_reason"] = f"The {layer.origin} prefers it."
        chain = plan["retry"]["model_fallback"]
        plan["retry"]["model_fallback"] = [model for model in chain if model != plan["model"]]
    if "instructions" in layer.values and "extra_instructions" not in origins:
        run.add_to_system_prompt(layer.values["instructions"])
        origins["extra_instructions"] = layer.origin
    return warnings


def _narrow(run: Run, layer: Layer) -> None:
    plan = run.plan
    plan["limits"] += [new for new in map(asdict, limits_of([layer])) if new not in plan["limits"]]
    access = access_now(run)
    tools = tools_now(run)
    left = {*(tool.name for tool in tools), *natives_offered(access)}
    for key in ("tools", "native_tools", "native_tools_that_ask"):
        plan[key] = [name for name in plan[key] if name in left]
    servers = {tool.server for tool in tools}
    plan["beside_agent"] = {n: config for n, config in plan["beside_agent"].items() if n in servers}
    origin = narrowing(access.grants_origin, _layers_of(run), "capability_allowlist")
    plan["origins"]["tools"] = origin


def _layers_of(run: Run) -> list[Layer]:
    person = None if run.purpose == Purpose.AUDIT else run.person
    return [*_bound_limits(run.plan), *layers_for(run.profile, run.project, person)]


def _bound_limits(plan: Mapping[str, Any]) -> list[Layer]:
    return [Layer(**limit) for limit in plan.get("limits", ())]
