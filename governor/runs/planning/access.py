"""What a run may do: its profile's access, under its overlays, with what its launch added."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import asdict, replace
from typing import Any

from django.db import transaction

from agentsettings.common.errors import Conflict
from agentsettings.workspaces.access import begin_change
from agentsettings.workspaces.models import Project
from capabilities.inventory import tools_of
from capabilities.models import McpServer
from capabilities.tools import Tool
from governor.protocol.limits import unhonoured
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import end
from governor.runs.models import Purpose, Run, Status
from profiles.access.overlays import (
    PERSONAL,
    PROJECT,
    Layer,
    layers_for,
    limits_of,
    narrowed,
    winner,
)
from profiles.access.resolution import resolve_access
from profiles.models import Profile
from profiles.overlays.checkout import Files, InvalidOverlay, checkout_layer
from profiles.overlays.rules import model_problem, narrowing
from profiles.policy import Access, natives_offered, offered
from profiles.policy.access import RUN_FILES
from profiles.policy.widening import common_calls

PERMISSION_PROMPTS = "a headless Claude Code run whose native tools ask"
DELEGATED = "a run that another delegated a task to"
JUDGING = "a run that was started to judge another"

PREFERENCES = {"model": "model", "effort": "reasoning_effort", "theme": "theme"}
"""A plan's key, and the overlay's field that sets it."""
INHERITED = "overlay of the run that started this one"


def servers_beside(tools: Iterable[Tool]) -> dict[str, dict[str, Any]]:
    """The config of each server that these tools need beside the agent. None can hold a secret."""
    servers = McpServer.objects.filter(pk__in={t.server_id for t in tools if t.beside_agent})
    return {server.name: server.config for server in servers}


def access_of_run(access: Access, plan: Mapping[str, Any]) -> Access:
    flags = {"prompts_to_inbox": PERMISSION_PROMPTS, "judges": JUDGING, "delegated": DELEGATED}
    switches = access.switches | {switch for flag, switch in flags.items() if plan.get(flag)}
    if plan.get("judges"):
        switches -= {RUN_FILES}
    relayed = frozenset(plan.get("beside_agent", ()))
    return replace(access, switches=switches, relayed=relayed)


def as_proposed(profile: Profile, values: Mapping[str, Any]) -> Profile:
    """A copy, which must never be saved."""
    proposed = copy(profile)
    for name, value in values.items():
        setattr(proposed, name, value)
    return proposed


def access_on_trial(profile: Profile, project: Project | None, values: Mapping[str, Any]) -> Access:
    """What both the profile as it is and the profile as proposed allow."""
    now = resolve_access(profile.workspace, profile, project)
    then = resolve_access(profile.workspace, as_proposed(profile, values), project)
    if (now.memory, now.skills, now.files) != (then.memory, then.skills, then.files):
        # Their tools read the saved profile, so they could not be held to both.
        raise Conflict(
            "A proposal that changes access to memory, skills or run files cannot be audited."
        )
    both = common_calls(now, then, tools_of(profile.workspace))
    return replace(both, grants_origin="both the profile and the proposal")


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
