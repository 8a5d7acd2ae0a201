"""What rules and masks add to a call.

One profile has 200 rules, the starter ones included, and its results are masked. About 150 of the
rules name the called tool. The other profile has no rules or masks. Sixteen callers make the calls,
for 9 rounds of 0.6 s, or for 3 rounds with the large result. Masking reads every byte, so only the
small result has a limit.
"""

from dataclasses import replace
from functools import partial
from statistics import median

import pytest

from tests.benchmarks.load import CALLERS, in_turns, measure, ratio

pytestmark = pytest.mark.benchmark

RULES, MOST_ADDED = 200, 1.15
ROUNDS, SECONDS = 9, 0.6
ARGUMENTS = {
    "owner": "acme",
    "database": "staging",
    "path": "src/orders/views.py",
    "url": "https://docs.acme.example/orders",
}
RESULT_BYTES = 2000


def made_up_rule(number):
    """Four in five name the called tool, and have a condition on an argument that the call has."""
    conditions = [
        {"when": {"arguments": {"database": [f"prod-{number}*"]}}},
        {"when": {"paths": [f"*.key{number}", f"/vault-{number}/"]}},
        {"when": {"hosts": [f"*.tracker{number}.example"]}},
        {
            "when": {"arguments": {"owner": [f"team-{number}"]}},
            "unless": {"hosts": ["*.acme.example"]},
        },
        {"tools": ["native.shell"], "when": {"commands": [f"tool{number} purge --all"]}},
    ]
    if number % 50 == 0:  # A list of what is allowed, which every call is checked against.
        conditions[0] = {"unless": {"arguments": {"owner": ["acme", f"partner-{number}"]}}}
    tools = [("*", "up.*", "up.echo")[number % 3]]
    effect = ("deny", "ask")[number % 2]
    return {"name": f"rule-{number}", "effect": effect, "tools": tools} | conditions[number % 5]


def bind_rules_to(gateway, profile):
    """The starter rules too, so that every other profile has none at all."""
    api = gateway.deployed.api
    starters = api.get("/rules").raise_for_status().json()["items"]
    for rule in starters:
        api.patch(f"/rules/{rule['name']}", json={"profile": profile}).raise_for_status()
    for number in range(RULES - len(starters)):
        gateway.deployed.post("/rules", **made_up_rule(number), profile=profile)


def test_rules_and_masks_add_little_to_a_gateway_call(gateway, upstream, report):
    gateway.add_server("exempt", url=upstream.url)
    gateway.deployed.api.patch("/mcps/exempt", json={"mask_results": False}).raise_for_status()
    bind_rules_to(gateway, profile := gateway.add_profile("up"))
    bare, ruled = gateway.target("exempt"), gateway.target("up", [profile] * CALLERS)
    with pytest.raises(AssertionError, match="the rule rule-0 says deny"):
        measure(replace(ruled, arguments=ARGUMENTS | {"owner": "other"}), 1, SECONDS)

    rows, added = [], {}
    for size, rounds in ((RESULT_BYTES, ROUNDS), (10**6, 3)):
        trials = {
            name: partial(
                measure, replace(target, arguments=ARGUMENTS, padding=size), CALLERS, SECONDS
            )
            for name, target in {"bare": bare, "ruled": ruled}.items()
        }
        cpu = {
            name: [sample.cpu_ms_per_call for sample in samples]
            for name, samples in in_turns(rounds, trials).items()
        }
        added[size] = ratio(cpu["ruled"], cpu["bare"])
        rows.append(
            {
                "Result": f"{size:,} bytes",
                "No rules or masks, CPU ms/call": f"{median(cpu['bare']):.2f}",
                f"{RULES} rules and masks": f"{median(cpu['ruled']):.2f}",
                "Ratio": f"{added[size]:.2f}×",
            }
        )
    report("Rules and masks", rows)
    assert added[RESULT_BYTES] <= MOST_ADDED
