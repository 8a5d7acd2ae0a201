"""Batches of delegated tasks: starting one, all or none, cancelling it, and its results."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Max, QuerySet

from agentsettings.common.errors import Conflict, Forbidden, NotFound
from agentsettings.workspaces.access import Actor, Right, writing
from capabilities.tools import Tool
from governor.runs.audit import SYSTEM
from governor.runs.lifecycle.ending import end
from governor.runs.lifecycle.launching import run_launch
from governor.runs.models import UNFINISHED, Assignment, Purpose, Run, Source, Status
from governor.runs.planning.delegates import MAX_DEPTH, can_mutate, depth_of, why_not
from governor.runs.planning.plans import (
    Task,
)
from governor.runs.selectors import descendant_ids
from profiles.models import Profile

MAX_TASKS = 4
BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Request:
    id: str
    profile: str
    instructions: str


@dataclass(frozen=True)
class Branch:
    run: Run
    branches: list["Branch"]


def batch_start(
    actor: Actor, parent: Run, requests: Sequence[Request], tools: Sequence[Tool]
) -> int:
    """Returns the batch's number."""
    with writing(actor, Right.RUN, changes_access=False):
        if not Run.objects.filter(pk=parent.pk, status=Status.RUNNING).exists():
            raise Conflict("The run has ended.")
        slugs = [request.profile.lower() for request in requests]
        callees = {p.slug: p for p in parent.workspace.profiles.filter(slug__in=slugs)}
        mutates = {slug: can_mutate(parent, callee, tools) for slug, callee in callees.items()}
        problems = [*_unresolved(parent, requests, callees)] or [
            *_over_limits(parent, [slug for slug in slugs if mutates[slug]], len(requests))
        ]
        if problems:
            raise Forbidden(f"Nothing was started. {' '.join(problems)}")
        number = (assignments_of(parent).aggregate(last=Max("batch"))["last"] or 0) + 1
        for request, slug in zip(requests, slugs, strict=True):
            child = _launch_child(actor, parent, request)
            Assignment.objects.create(
                run=child,
                batch=number,
                task_id=request.id,
                profile_slug=slug,
                mutates=mutates[slug],
            )
    return number


def assignments_of(parent: Run) -> QuerySet[Assignment]:
    return Assignment.objects.filter(run__parent=parent)


def batch_of(parent: Run, number: int) -> list[Assignment]:
    if batch := list(assignments_of(parent).filter(batch=number).select_related("run")):
        return batch
    raise NotFound(f"This run has no batch {number}.")


def batch_cancel(actor: Actor, parent: Run, number: int) -> None:
    with writing(actor, Right.RUN, changes_access=False):
        for assignment in batch_of(parent, number):
            end(assignment.run, actor.user.email, Status.CANCELLED, "Its batch was cancelled.")


def cancel_children(parent: Run) -> None:
    """Once the parent has ended, nobody is left to read their results."""
    for child in parent.children.filter(source=Source.DELEGATION, status__in=UNFINISHED):
        end(child, SYSTEM, Status.CANCELLED, f"Its parent, run {parent.pk}, ended.")


def forget_result(run: Run) -> None:
    Assignment.objects.filter(run=run).update(result=None)


def full_text(assignment: Assignment) -> str:
    run = assignment.run
    return run.answer if assignment.result is None else assignment.result


def bounded_results(batch: Sequence[Assignment], tokens: int) -> dict[str, Any]:
    """The results in order, within `tokens`. Only the longest are cut, and evenly."""

    def reply(longest: int) -> dict[str, Any]:
        return {
            "batch": batch[0].batch,
            "done": not any(each.run.is_unfinished for each in batch),
            "tasks": [_entry(each, longest) for each in batch],
        }

    def overflows(longest: int) -> bool:
        return (
            len(json.dumps(reply(longest), ensure_ascii=False).encode()) > tokens * BYTES_PER_TOKEN
        )

    lengths = range(tokens * BYTES_PER_TOKEN + 1)
    return reply(max(bisect_left(lengths, True, key=overflows) - 1, 0))


def tree_below(root: Run) -> list[Branch]:
    runs = Run.objects.filter(pk__in=descendant_ids(root)).select_related("profile", "assignment")
    children: dict[int | None, list[Run]] = defaultdict(list)
    for run in runs.defer("plan", "report", "answer", "diff").order_by("pk"):
        children[run.parent_id].append(run)

    def below(parent: Run) -> list[Branch]:
        return [Branch(run, below(run)) for run in children[parent.pk]]

    return below(root)


def _unresolved(
    parent: Run, requests: Sequence[Request], callees: dict[str, Profile]
) -> Iterator[str]:
    if depth_of(parent) >= MAX_DEPTH:
        yield f"Delegation goes at most {MAX_DEPTH} levels deep."
        return
    if len({request.id for request in requests}) < len(requests):
        yield "Each task needs an id of its own."
    for request in requests:
        callee = callees.get(request.profile.lower())
        reason = why_not(parent, callee) if callee else "there is no such profile"
        if callee and not reason and callee.slug not in parent.plan.get("subagents", []):
            reason = "it is not in this run's catalogue, which agent.list shows"
        if reason:
            yield f"Task “{request.id}” cannot use “{request.profile}”: {reason}."


def _over_limits(parent: Run, mutating: list[str], count: int) -> Iterator[str]:
    assert parent.profile is not None
    earlier = assignments_of(parent)
    going = list(earlier.filter(run__status__in=UNFINISHED))
    if mutating and (count > 1 or going):
        yield f"“{mutating[0]}” is mutation-capable, so it runs alone."
    elif writer := next((each for each in going if each.mutates), None):
        yield f"Task “{writer}” is mutation-capable and runs alone. Await it first."
    if len(going) + count > (most := parent.profile.max_concurrent_children):
        yield f"This run may have {most} children at once, and has {len(going)}."
    if (started := earlier.count()) + count > (most := parent.profile.max_children_per_run):
        yield f"This run may start {most} children in all, and has started {started}."


def _launch_child(actor: Actor, parent: Run, request: Request) -> Run:
    return run_launch(
        actor,
        project=str(parent.project),
        profile=request.profile,
        task=Task(request.instructions, worker_groups=parent.plan["worker_groups"]),
        source=Source.DELEGATION,
        queue=True,
        parent=parent,
        purpose=Purpose(parent.purpose),
    ).run


def _entry(assignment: Assignment, longest: int) -> dict[str, Any]:
    run = assignment.run
    # Work that is waiting for its review, or that failed it, is not a result.
    text = full_text(assignment) if run.status == "succeeded" else run.status_reason
    entry = {
        "id": assignment.task_id,
        "profile": assignment.profile_slug,
        "run_id": run.pk,
        "status": run.status,
        "result": text[:longest],
    }
    return entry | ({"truncated_from": len(text)} if len(text) > longest else {})
