"""The two ways in which the gateway's benchmarks load a target, and the table that each gives.

For capacity, a target first serves one caller for a quarter of the time, which gives the median
time of a call. It then serves 16 callers, which gives calls a second and CPU. Each caller waits for
a reply before its next call.

Under a steady load, 100 calls start each second, whether or not earlier ones have ended.
"""

from dataclasses import dataclass
from statistics import median, quantiles

from tests.benchmarks.load import CALLERS, Sample, measure, measure_steady, ratio

# As if each of 200 developers had an agent that calls a tool every two seconds.
STEADY_CALLS_PER_SECOND = 100


@dataclass(frozen=True)
class Capacity:
    alone: Sample
    crowded: Sample


def capacity(target, seconds):
    return Capacity(measure(target, 1, seconds / 4), measure(target, CALLERS, seconds))


def rates(rounds):
    return [each.crowded.calls_per_second for each in rounds]


def capacity_cells(rounds):
    return {
        "Calls/s": f"{median(rates(rounds)):,.0f}",
        "CPU ms/call": f"{median(each.crowded.cpu_ms_per_call for each in rounds):.2f}",
        "One caller, ms": f"{median(each.alone.median_ms for each in rounds):.2f}",
    }


def steady(target, seconds):
    return measure_steady(target, STEADY_CALLS_PER_SECOND, seconds)


def slowdown(rounds, usual):
    return ratio((each.median_ms for each in rounds), (each.median_ms for each in usual))


def steady_cells(rounds, usual):
    return {
        "Median ms": f"{median(each.median_ms for each in rounds):.2f}",
        "Ratio": f"{slowdown(rounds, usual):.2f}×",
        "p99 ms": f"{_p99(rounds):.1f}",
        "Ratio of p99s": f"{_p99(rounds) / _p99(usual):.1f}×",
        "Cores used": f"{median(each.cores for each in rounds):.2f}",
    }


def _p99(rounds):
    """Of all the rounds together, since one has too few calls."""
    times = [ms for each in rounds for ms in each.times_ms]
    return quantiles(times, n=100, method="inclusive")[-1]
