"""Working with other profiles: delegating tasks to them, or handing off to one."""

import asyncio
import time
from typing import Any

from agentsettings.common.errors import Conflict
from agentsettings.common.text import SLUG_LENGTH
from agentsettings.server import shutdown
from capabilities.tools import Tier
from governor.gateway.builtins.registry import builtin, text
from governor.gateway.database import Database
from governor.gateway.sessions import Session
from governor.runs import delegation, handoffs
from governor.runs.models import Assignment
from governor.runs.planning.access import DELEGATED
from governor.runs.planning.delegates import can_mutate, subagents_of
from governor.runs.planning.plans import RETURN_TOOL
from profiles.access.resolution import DELEGATION, HANDOFF, OTHER_PROFILES

POLL_SECONDS = 0.5
WAIT_SECONDS, LONGEST_WAIT_SECONDS = 1800, 3000
TASK = {
    "type": "object",
    "properties": {
        "id": text("Your name for the task, unique in the batch.", 64),
        "profile": text("A slug from agent.list.", SLUG_LENGTH),
        "instructions": text("The whole task: the subagent sees nothing else.", 16_000),
    },
    "required": ["id", "profile", "instructions"],
    "additionalProperties": False,
}


@builtin("agent.list", Tier.READ, needs=OTHER_PROFILES)
def list_agents(session: Session) -> dict[str, Any]:
    """List the profiles that you can delegate or hand off to. Read-only ones run side by side."""
    run, switches = session.run, session.access.switches
    targets = [
        {"profile": profile.slug, "description": profile.description[:500]}
        for profile in (handoffs.targets_of(run) if HANDOFF in switches else ())
    ]
    return {
        "agents": [
            {
                "profile": profile.slug,
                "description": profile.description[:500],
                "kind": "mutation-capable"
                if can_mutate(run, profile, session.tools)
                else "read-only",
            }
            for profile in (subagents_of(run) if DELEGATION in switches else ())
        ],
        **({"handoff_targets": targets} if targets else {}),
    }


@builtin(
    "agent.handoff",
    Tier.OPS,
    {
        "profile": text("A slug from agent.list's handoff_targets.", SLUG_LENGTH),
        "message": text("Its task: what is done, what is left, and all it must know.", 16_000),
    },
    required=["profile", "message"],
    needs=HANDOFF,
)
def hand_off(session: Session, profile: str, message: str) -> dict[str, Any]:
    """Pass this thread to another profile, once. Then finish: it starts if you succeed.

    It has this thread's messages, its branch and persist/. No result comes back to you.
    """
    successor = handoffs.hand_off(session.actor, session.run, profile, message)
    reason = {"reason": successor.status_reason} if successor.status_reason else {}
    return {"run_id": successor.pk, "status": successor.status, **reason}


@builtin(
    "agent.delegate",
    Tier.OPS,
    {"tasks": {"type": "array", "items": TASK, "minItems": 1, "maxItems": delegation.MAX_TASKS}},
    required=["tasks"],
    needs=DELEGATION,
)
def delegate(session: Session, tasks: list[dict[str, str]]) -> dict[str, Any]:
    """Start a batch of tasks, all or none, and return at once. Then call agent.await.

    A mutation-capable profile must be alone in its batch, with no other batch running.
    """
    requests = [delegation.Request(**task) for task in tasks]
    number = delegation.batch_start(session.actor, session.run, requests, session.tools)
    started = delegation.batch_of(session.run, number)
    return {"batch": number, "tasks": [{"id": each.task_id, "run_id": each.pk} for each in started]}


@builtin(
    "agent.await",
    Tier.OPS,
    {
        "batch": {"type": "integer", "minimum": 1, "maximum": 1000},
        "timeout_seconds": {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT_SECONDS},
        "cancel": {"type": "boolean", "description": "Cancel its unfinished tasks first."},
    },
    required=["batch"],
    needs=DELEGATION,
)
async def await_batch(
    database: Database,
    session: Session,
    batch: int,
    timeout_seconds: float = WAIT_SECONDS,
    cancel: bool = False,
) -> dict[str, Any]:
    """Wait until a batch has ended, or time is up, and get each task's status and result."""
    assert session.run.profile is not None
    if cancel:
        await database(delegation.batch_cancel, session.actor, session.run, batch)
    deadline = time.monotonic() + timeout_seconds
    while True:
        tasks = await database(delegation.batch_of, session.run, batch)
        is_time_up = time.monotonic() >= deadline or shutdown.begun.is_set()
        if is_time_up or not any(each.run.is_unfinished for each in tasks):
            return delegation.bounded_results(tasks, session.run.profile.result_budget)
        await asyncio.sleep(POLL_SECONDS)


@builtin(
    RETURN_TOOL,
    Tier.BASELINE,
    {
        "result": text(
            "All that the delegating agent needs. It sees nothing else of yours.", 100_000
        )
    },
    required=["result"],
    needs=DELEGATED,
)
def return_result(session: Session, result: str) -> dict[str, Any]:
    """Give your result to the agent that delegated this task, once. Then stop."""
    if not Assignment.objects.filter(run=session.run, result=None).update(result=result):
        raise Conflict("This task has already returned its result.")
    return {"returned": True}
