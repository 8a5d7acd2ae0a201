"""Everything that a run started, for its page."""

from collections import defaultdict
from dataclasses import dataclass

from governor.runs.models import Run
from governor.runs.selectors import descendant_ids


@dataclass(frozen=True)
class Branch:
    run: Run
    branches: list["Branch"]


def tree_below(root: Run) -> list[Branch]:
    runs = Run.objects.filter(pk__in=descendant_ids(root)).select_related("profile", "assignment")
    children: dict[int | None, list[Run]] = defaultdict(list)
    for run in runs.defer("plan", "report", "answer", "diff").order_by("pk"):
        children[run.parent_id].append(run)

    def below(parent: Run) -> list[Branch]:
        return [Branch(run, below(run)) for run in children[parent.pk]]

    return below(root)
