"""What the list of runs costs as runs pile up."""

from statistics import median
from timeit import repeat

import pytest

from governor.runs.models import Run

pytestmark = pytest.mark.benchmark

FEW, MANY, MOST_SLOWDOWN = 10_000, 100_000, 2.5
SEARCHES = {
    "No filter": {},
    "A rare status": {"status": "failed"},
    "Two filters": {"profile": "helper", "source": "tool"},
    "Text that is nowhere": {"text": "absent"},
}


def test_the_list_does_not_slow_with_the_number_of_runs(pages, owner, profile, report):
    def milliseconds(query):
        return 1000 * median(repeat(lambda: pages.get("runs", **query), number=1, repeat=11))

    def timings_with(total):
        run = {"workspace": owner.workspace, "person": owner.user, "profile": profile, "plan": {}}
        Run.objects.bulk_create(
            Run(**run, status="succeeded", source="api", prompt="Fix the build")
            for _ in range(total - Run.objects.count())
        )
        return {name: milliseconds(query) for name, query in SEARCHES.items()}

    few, many = timings_with(FEW), timings_with(MANY)
    ratios = {name: many[name] / few[name] for name in SEARCHES}
    rows = [
        {"Search": name, "Median ms": f"{many[name]:.0f}", "Ratio": f"{ratio:.2f}×"}
        for name, ratio in ratios.items()
    ]
    report(f"The list with {MANY:,} runs, against {FEW:,}", rows)
    assert max(ratios.values()) <= MOST_SLOWDOWN
