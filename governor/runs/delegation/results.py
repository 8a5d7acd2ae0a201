"""A batch's results as its parent reads them: in order, attributed, and bounded as a whole."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from governor.runs.delegation.models import Assignment

BYTES_PER_TOKEN = 4


def full_text(assignment: Assignment) -> str:
    run = assignment.run
    return run.answer if assignment.result is None else assignment.result


def bounded_results(batch: Sequence[Assignment], tokens: int) -> dict[str, Any]:
    """Every task keeps its heading. Short texts stay whole, and long ones share what is left."""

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
