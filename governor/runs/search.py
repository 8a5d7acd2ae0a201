"""Finding runs, at a cost that does not grow with their number."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from agentsettings.workspaces.access import Actor
from governor.runs.models import Run
from governor.runs.selectors import visible_runs

PER_PAGE = 25
# The most runs that one page looks through for matches.
WINDOW = 5_000
# Each has an index. The likeliest to be rare comes first.
FACETS = ["profile", "person", "project", "status", "source"]


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    older: int | None
    """The `before` of the next page."""


def find_runs(actor: Actor, filters: Mapping[str, Any]) -> Found:
    """One index leads. Whatever else is asked for is looked for among its next `WINDOW` runs."""
    facets = [(name, filters[name]) for name in FACETS if filters.get(name)]
    runs = visible_runs(actor)
    if before := filters.get("before"):
        runs = runs.filter(pk__lt=before)
    if facets and actor.is_admin:  # For a member, the index of their own runs leads.
        runs = runs.filter(facets.pop(0))

    edge = None
    if facets or filters.get("text"):
        edge = runs.values_list("pk", flat=True)[WINDOW - 1 : WINDOW].first()
        runs = runs.filter(*facets, pk__gte=edge or 0, prompt__icontains=filters.get("text", ""))

    rows = list(runs.defer("plan", "report", "answer")[: PER_PAGE + 1])
    return Found(rows[:PER_PAGE], rows[PER_PAGE - 1].pk if len(rows) > PER_PAGE else edge)
