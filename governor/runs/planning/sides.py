"""What a rollout's side means for a run's plan, and when the run says nothing of the change."""

from collections.abc import Collection, Sequence
from typing import cast

from governor.protocol.plan import Plan, PlannedSide
from governor.runs.above import Side
from profiles.access.overlays import Layer, winner
from profiles.choices import ModelPolicy
from profiles.models import Profile

ASPECTS = {
    "prompt": ("persona", "instructions", "fragments", "instructions_are_template"),
    "base prompt": ("base_prompt", "base_prompt_preset", "custom_base_prompt"),
    "model": ("model_policy", "fixed_model", "candidate_models"),
    "effort": ("reasoning_effort",),
}
TRIABLE = tuple(name for names in ASPECTS.values() for name in names)
"""The settings that a rollout may change. None of them gives a run any access."""

PREVIEW = "A rollout is trying a change on some runs. This plan shows the present version."
ROLLED_BACK = "It was to try a change, which was rolled back before it started."


def aspects_of(changes: Collection[str]) -> list[str]:
    return [aspect for aspect, names in ASPECTS.items() if any(name in changes for name in names)]


def with_side(plan: Plan, side: Side) -> Plan:
    planned = PlannedSide(
        id=side.rollout,
        side="trial" if side.on_trial else "present",
        tries=aspects_of(side.changes),
        hidden_by="",
    )
    return {**plan, "rollout": planned}


def with_way_back(plan: Plan, present: Plan) -> Plan:
    """For a trial run that must wait. Its task is not stored, so it cannot be planned again."""
    differing = {key: value for key, value in present.items() if value != plan.get(key)}
    return {**plan, "rollout": {**plan["rollout"], "if_rolled_back": differing}}


def rolled_back(plan: Plan) -> Plan:
    """The plan that it would have had with no rollout."""
    kept = {key: value for key, value in plan.items() if key != "rollout"}
    present = cast(Plan, {**kept, **plan["rollout"].get("if_rolled_back", {})})
    return {**present, "warnings": [*present["warnings"], ROLLED_BACK]}


def hiding(plan: Plan, aspect: str, cause: str) -> Plan:
    """Notes that something else decides an aspect, if that is one that the rollout tries."""
    planned = plan.get("rollout")
    if not planned or planned["hidden_by"] or aspect not in planned["tries"]:
        return plan
    return {**plan, "rollout": {**planned, "hidden_by": f"The {cause} chose the {aspect}."}}


def under_overrides(
    plan: Plan, profile: Profile, side: Side, task: Layer, overlays: Sequence[Layer]
) -> Plan:
    """It does not ask which side the run is on, or the two would count different kinds of run."""
    policies = {profile.model_policy, side.changes.get("model_policy", profile.model_policy)}
    for layers in ([task], overlays):
        if layer := winner(layers, "reasoning_effort"):
            plan = hiding(plan, "effort", layer.origin)
        if (layer := winner(layers, "model")) and policies != {ModelPolicy.FIXED}:
            plan = hiding(plan, "model", layer.origin)
    return plan


def in_a_session(plan: Plan, profile: Profile, side: Side) -> Plan:
    """A client is held to a Fixed model, and is given the prompt. It chooses all else."""
    if side.changes.get("model_policy", profile.model_policy) != ModelPolicy.FIXED:
        plan = hiding(plan, "model", "client")
    return hiding(hiding(plan, "effort", "client"), "base prompt", "client")
