"""Calls that cost more than a small read on SQLite. These have no limit to meet.

Each kind has 3 rounds, of one caller for 0.2 s and 16 callers for 0.8 s. Each run has its own stdio
child, whose CPU is counted. PostgreSQL shares the cores, and its CPU is not counted.
"""

import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from tests.benchmarks import echo
from tests.benchmarks.gateway.figures import capacity, capacity_cells, rates
from tests.benchmarks.gateway.governed import governed
from tests.benchmarks.load import CALLERS, in_turns, ratio

pytestmark = [
    pytest.mark.benchmark,
    pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="It needs PostgreSQL."),
]

ROUNDS, SECONDS = 3, 0.8
LARGEST_OPS_BUDGETS = {"ops_per_task": 500, "ops_per_hour": 1000}


@pytest.fixture
def gateways(tmp_path, upstream, monkeypatch):
    """On SQLite, and on PostgreSQL."""
    with ExitStack() as stack:
        postgres = stack.enter_context(governed(tmp_path / "postgres"))
        monkeypatch.delenv("TEST_DATABASE_URL")
        sqlite = stack.enter_context(governed(tmp_path / "sqlite"))
        for gateway in (sqlite, postgres):
            gateway.add_server("up", url=upstream.url)
            gateway.add_server("writer", url=upstream.url)
            changed = gateway.deployed.api.patch("/mcps/writer/tools/echo", json={"tier": "ops"})
            changed.raise_for_status()
        sqlite.add_server("child", command=sys.executable, args=[echo.__file__])
        yield sqlite, postgres


def test_other_kinds_of_call(gateways, report):
    sqlite, postgres = gateways
    read, usual = sqlite.target("up"), "A read over HTTP, on SQLite"
    targets = {
        usual: read,
        "From a stdio server": sqlite.target("child"),
        "With a result of 1 MB": replace(read, padding=10**6),
        "A write": writer(sqlite),
        "A read, on PostgreSQL": postgres.target("up"),
        "A write, on PostgreSQL": writer(postgres),
    }
    trials = {name: partial(capacity, target, SECONDS) for name, target in targets.items()}
    rounds = in_turns(ROUNDS, trials)

    rows = [
        {
            "Call": name,
            **capacity_cells(taken),
            "Calls/s ÷ the first row's": f"{ratio(rates(taken), rates(rounds[usual])):.2f}×",
        }
        for name, taken in rounds.items()
    ]
    report("Other kinds of call", rows)
    for gateway in gateways:
        assert gateway.audited() == gateway.calls.total


def writer(gateway):
    """Budgets for writes cannot be lifted, so each caller has a profile of its own."""
    profiles = [gateway.add_profile("writer", **LARGEST_OPS_BUDGETS) for _ in range(CALLERS)]
    return gateway.target("writer", profiles)
