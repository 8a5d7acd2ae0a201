"""The three ways in which a plan can change after its launch. Each returns a new plan."""

from collections.abc import Sequence
from copy import copy
from typing import cast

from capabilities.inventory import inventory_of
from governor.protocol.limits import unhonoured
from governor.protocol.plan import Plan, extended
from governor.runs.models import Run
from governor.runs.planning.access import access_now, access_of_run, as_limits, layers_of, preferred
from governor.runs.planning.sides import hiding
from profiles.access.overlays import PERSONAL, PERSONAL_PROFILE, PROJECT, Layer, limits_of
from profiles.overlays.rules import narrowing
from profiles.policy import natives_offered
from profiles.prompt.definitions import tool_set

STRONGER_THAN_THE_CHECKOUT = {"task", "profile (fixed)", PROJECT, PERSONAL, PERSONAL_PROFILE}


def with_fallback_model(plan: Plan, model: str) -> Plan:
    return {
        **hiding(plan, "model", "quota fallback"),
        "model": model,
        "model_reason": "The model before it was out of quota.",
        "origins": {**plan["origins"], "model": "quota fallback"},
    }


def left_to_the_queue(plan: Plan) -> Plan:
    """For a delegated task that its parent's runner cannot isolate."""
    return {**plan, "hosted": False}


def with_checkout_overlay(run: Run, overlay: Layer, warnings: Sequence[str]) -> Plan:
    plan: Plan = run.plan
    if overlay.values:
        plan, ignored = _with_preferences(run, overlay)
        plan = _narrowed(run, plan, overlay)
        plan = {**plan, "overlays": list(dict.fromkeys([overlay.origin, *plan["overlays"]]))}
        warnings = [*warnings, *ignored, *unhonoured(plan, interactive=run.interactive)]
    warnings = list(dict.fromkeys([*plan["warnings"], *warnings]))
    return {**plan, "warnings": warnings, "checkout_read": True}


def _with_preferences(run: Run, overlay: Layer) -> tuple[Plan, list[str]]:
    """The checkout's is the weakest overlay, so it sets only what the others and the task left."""
    plan: Plan = run.plan
    origins = dict(plan["origins"])
    preferences, ignored = preferred(run.profile, plan["agent"], [overlay])
    for key, (value, origin) in preferences.items():
        if origins[key] not in STRONGER_THAN_THE_CHECKOUT:
            plan, origins[key] = cast(Plan, {**plan, key: value}), origin
            plan = hiding(plan, key, origin)
    if origins["model"] == overlay.origin:
        fallback = [model for model in plan["retry"]["model_fallback"] if model != plan["model"]]
        plan = {
            **plan,
            "model_reason": f"The {overlay.origin} prefers it.",
            "retry": {**plan["retry"], "model_fallback": fallback},
        }
    if "instructions" in overlay.values and "extra_instructions" not in origins:
        prompt = extended(plan["system_prompt"], overlay.values["instructions"])
        plan, origins["extra_instructions"] = {**plan, "system_prompt": prompt}, overlay.origin
    return {**plan, "origins": origins}, ignored


def _narrowed(run: Run, plan: Plan, overlay: Layer) -> Plan:
    added = [limit for limit in as_limits(limits_of([overlay])) if limit not in plan["limits"]]
    limited = copy(run)
    limited.plan = plan = {**plan, "limits": [*plan["limits"], *added]}
    access = access_now(limited)
    tools = tool_set(access_of_run(access, plan), inventory_of(run.workspace))
    left = {*tools.names, *natives_offered(access)}
    servers = {name.partition(".")[0] for name in tools.names}
    origin = narrowing(access.grants_origin, layers_of(limited), "capability_allowlist")
    return {
        **plan,
        "tools": [name for name in plan["tools"] if name in left],
        "tool_tokens": tools.tokens,
        "native_tools": [name for name in plan["native_tools"] if name in left],
        "beside_agent": {name: c for name, c in plan["beside_agent"].items() if name in servers},
        "origins": {**plan["origins"], "tools": origin},
    }
