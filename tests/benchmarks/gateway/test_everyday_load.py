"""Calls on a worker that is also serving people.

During an import: one caller makes call after call while 600 subagent files are imported through the
API. Its usual rate is the mean of 2 s before and 2 s after.

While tabs poll: each of 200 visible tabs belongs to a different member, and asks every 2 s for an
inbox count that never changes. Calls come at a steady 100 a second, for 3 rounds of 3 s. A worker
remembers an empty poll's answer for a minute, and a warm-up comes first. So the figures leave out
the one poll a minute that costs each tab a whole request.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean

import pytest

from tests.benchmarks.gateway.figures import slowdown, steady, steady_cells
from tests.benchmarks.gateway.people import Tabs
from tests.benchmarks.load import in_turns, meanwhile, measure, measure_until
from tests.benchmarks.subagents import subagents

pytestmark = pytest.mark.benchmark

SUBAGENTS, USUAL_SECONDS, LEAST_SHARE = 600, 2, 0.5
TABS, ROUNDS, SECONDS, MOST_SLOWDOWN = 200, 3, 3, 2


def test_calls_during_an_import(gateway, report):
    target, files = gateway.target("up"), subagents("reviewer", SUBAGENTS)
    upload = partial(
        gateway.deployed.api.post,
        "/import",
        files=[("files", (name, text.encode())) for name, text in files.items()],
        timeout=240,
    )
    measure(target, 1, USUAL_SECONDS / 4)  # Warms it up.
    profiles = count_profiles(gateway)

    before = measure(target, 1, USUAL_SECONDS)
    with ThreadPoolExecutor(1) as thread:
        importing = thread.submit(upload)
        during = measure_until(target, 1, lambda _: importing.done())
    after = measure(target, 1, USUAL_SECONDS)

    usual = mean([before.calls_per_second, after.calls_per_second])
    rows = [
        {
            "One caller": name,
            "Seconds": f"{sample.seconds:.1f}",
            "Calls/s": f"{sample.calls_per_second:,.0f}",
            "Ratio": f"{sample.calls_per_second / usual:.2f}×",
            "Median ms": f"{sample.median_ms:.2f}",
            "Slowest ms": f"{max(sample.times_ms):,.0f}",
        }
        for name, sample in {"Before": before, "During the import": during, "After": after}.items()
    ]
    report("During an import", rows)
    importing.result().raise_for_status()
    assert count_profiles(gateway) == profiles + SUBAGENTS
    assert gateway.audited() == gateway.calls.total
    assert during.calls_per_second / usual >= LEAST_SHARE


def test_calls_while_tabs_poll(gateway, report):
    target, tabs = gateway.target("up"), Tabs(gateway.deployed, TABS)

    def with_tabs():
        with meanwhile(tabs.poll, tabs.polls_per_second):
            return steady(target, SECONDS)

    with_tabs()  # Warms it up.
    late_at_first = tabs.late.total
    rounds = in_turns(ROUNDS, {0: partial(steady, target, SECONDS), TABS: with_tabs})

    rows = [{"Open tabs": count, **steady_cells(rounds[count], rounds[0])} for count in rounds]
    report("While tabs poll", rows)
    assert gateway.audited() == gateway.calls.total
    assert tabs.late.total == late_at_first, "Some polls outlasted their period."
    assert slowdown(rounds[TABS], rounds[0]) < MOST_SLOWDOWN


def count_profiles(gateway):
    return gateway.deployed.api.get("/profiles", params={"limit": 1}).json()["count"]
