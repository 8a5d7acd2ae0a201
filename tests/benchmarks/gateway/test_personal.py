"""What personal credentials and caps add to a call.

Sixteen people each call with their own secret, under caps. The CPU of a call is compared with that
under one shared credential and no cap, for 9 rounds of 0.6 s.
"""

from functools import partial
from statistics import median

import pytest

from tests.benchmarks.gateway.personal import personal_and_capped, with_a_person_for_each_caller
from tests.benchmarks.load import CALLERS, in_turns, measure, ratio

pytestmark = pytest.mark.benchmark

MOST_ADDED = 1.15
ROUNDS, SECONDS = 9, 0.6


def test_personal_credentials_and_caps_add_little(gateway, upstream, tmp_path_factory, report):
    with personal_and_capped(tmp_path_factory.mktemp("personal"), upstream) as personal:
        shared = with_a_person_for_each_caller(gateway, sets_secrets=False)
        targets = {"shared": shared, "personal": personal}
        trials = {name: partial(measure, each, CALLERS, SECONDS) for name, each in targets.items()}
        cpu = {
            name: [sample.cpu_ms_per_call for sample in samples]
            for name, samples in in_turns(ROUNDS, trials).items()
        }
    added = ratio(cpu["personal"], cpu["shared"])
    row = {
        "People": CALLERS,
        "One credential and no cap, CPU ms/call": f"{median(cpu['shared']):.2f}",
        "Their own, and caps": f"{median(cpu['personal']):.2f}",
        "Ratio": f"{added:.2f}×",
    }
    report("Personal credentials and caps", [row])
    assert added <= MOST_ADDED
