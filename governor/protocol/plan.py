"""The plan: all that the server decides about a run, and its launcher then carries out.

It is stored and sent as JSON. `governor/runs/planning` builds it, and nothing changes it in place.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import ReadOnly, TypedDict

from profiles.policy.locks import Locks

Entry = Mapping[str, Any]
"""A check or an action, as the profile has it."""


class Retry(TypedDict):
    attempts: ReadOnly[int]
    interval_seconds: ReadOnly[int]
    model_fallback: ReadOnly[Sequence[str]]


class Limit(TypedDict):
    """An overlay's limits on access, which bind the run whatever becomes of the overlay."""

    origin: ReadOnly[str]
    values: ReadOnly[Mapping[str, Any]]


class Personal(TypedDict):
    """The personal profile that a run was launched by."""

    id: ReadOnly[int]
    handle: ReadOnly[str]


class PlannedSide(TypedDict):
    """A run's part in a rollout."""

    id: ReadOnly[int]
    side: ReadOnly[Literal["trial", "present"]]
    tries: ReadOnly[Sequence[str]]  # Which of the prompt, base prompt, model and effort.
    hidden_by: ReadOnly[str]  # Unless it is empty, why the run is no evidence for the rollout.
    # For a trial run that was queued: the keys of the plan that differ on the present side.
    if_rolled_back: NotRequired[ReadOnly[Mapping[str, Any]]]


class Plan(TypedDict):
    # What runs. None leaves the choice to the CLI.
    profile: ReadOnly[str | None]
    personal_profile: NotRequired[ReadOnly[Personal]]  # Only the run's person is shown it.
    agent: ReadOnly[str]
    model: ReadOnly[str | None]
    model_reason: ReadOnly[str]
    effort: ReadOnly[str | None]
    execution_mode: ReadOnly[str]
    theme: ReadOnly[str | None]

    # What it is told.
    base_prompt: ReadOnly[str]  # Unless it is empty, it replaces the CLI's own prompt.
    system_prompt: ReadOnly[str]
    personal_prompt: NotRequired[ReadOnly[str]]  # Stored only. See `Run.plan_for`.
    instruction_scopes: ReadOnly[Sequence[str]]
    skills: ReadOnly[Sequence[str]]

    # What it may do. The gateway decides each call again, against the profile as it is then.
    autonomy: ReadOnly[str]
    tools: ReadOnly[Sequence[str]]
    tool_tokens: NotRequired[ReadOnly[int]]  # What the listed definitions take. Old plans lack it.
    native_tools: ReadOnly[Sequence[str]]
    may_search_unseen: NotRequired[ReadOnly[bool]]  # No rule minds a web search that no hook sees.
    locks: NotRequired[ReadOnly[Locks]]  # What the rules hand to a sandbox.
    beside_agent: ReadOnly[Mapping[str, dict[str, Any]]]  # The servers that the launcher starts.
    subagents: NotRequired[ReadOnly[Sequence[str]]]
    overlays: ReadOnly[Sequence[str]]
    limits: ReadOnly[Sequence[Limit]]
    trusts_checkout: ReadOnly[bool]
    checkout_read: NotRequired[ReadOnly[bool]]  # The checkout's overlay has been applied.

    # Where it runs, and for how long.
    worker_groups: ReadOnly[Sequence[str]]
    hosted: NotRequired[ReadOnly[bool]]  # Its parent's launcher runs it, in the same directory.
    max_turns: ReadOnly[int]
    timeout_minutes: ReadOnly[int | None]
    retry: ReadOnly[Retry]

    # What comes before and after the agent.
    pre_flight_checks: ReadOnly[Sequence[Entry]]
    post_flight_checks: ReadOnly[Sequence[Entry]]
    require_review: ReadOnly[bool]
    required_artifact: NotRequired[ReadOnly[str]]  # The run fails unless it commits this file.
    pr_template: ReadOnly[str]
    actions: ReadOnly[Sequence[Entry]]

    # Only some runs have these.
    delegated: NotRequired[ReadOnly[bool]]
    judges: NotRequired[ReadOnly[bool]]
    proposed: NotRequired[ReadOnly[Mapping[str, Any]]]  # Settings that an evaluation tries out.
    rollout: NotRequired[ReadOnly[PlannedSide]]

    # For the person who reads it.
    origins: ReadOnly[Mapping[str, str]]
    warnings: ReadOnly[Sequence[str]]


def extended(prompt: str, *paragraphs: str) -> str:
    return "\n\n".join([prompt, *paragraphs]).lstrip() if paragraphs else prompt
