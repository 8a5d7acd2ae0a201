import json

import pytest

from profiles.policy.locks import NO_LOCKS, goes_beyond_starter, locks_of, rule_against_host
from profiles.policy.rules import Rule
from profiles.policy.starter import STARTER_RULES

KEYS = {"paths": ["*.pem"]}


def deny(name="mine", tools=("*",), **fields):
    return Rule.from_json({"name": name, "effect": "deny", "tools": list(tools), **fields})


@pytest.mark.parametrize(
    ("tool", "locked"),
    [
        ("native.read", {"unreadable"}),
        ("native.edit", {"unwritable"}),
        ("native.shell", {"unreadable", "unwritable"}),
        ("native.*", {"unreadable", "unwritable"}),
        ("native.web", set()),
        ("files.*", set()),
    ],
)
def test_a_rules_tools_say_whether_reading_or_writing_is_locked(tool, locked):
    locks = locks_of([deny(tools=[tool], when=KEYS, unless={"paths": ["ca.pem"]})])
    denial = {"rule": "mine", "patterns": ["*.pem"], "exceptions": ["ca.pem"], "is_starter": False}
    assert json.loads(json.dumps(locks)) == NO_LOCKS | {kind: [denial] for kind in locked}


@pytest.mark.parametrize(
    "fields",
    [
        {"when": KEYS, "mode": "watch"},
        {"when": KEYS, "mode": "off"},
        {"when": KEYS, "effect": "ask"},
        {"when": KEYS | {"commands": ["rm"]}},
        {"when": KEYS, "unless": {"commands": ["openssl"]}},
        {"when": {"commands": ["curl"]}, "unless": {"hosts": ["acme.example"]}},
        {},
    ],
)
def test_a_sandbox_gets_no_rule_that_it_would_make_stricter(fields):
    assert locks_of([deny(**fields)]) == NO_LOCKS


def test_a_host_must_pass_every_rule():
    denials = locks_of(
        [
            deny("listed", ["native.web"], unless={"hosts": ["*.acme.example", "pypi.example"]}),
            deny("vault", when={"hosts": ["vault.*"]}, unless={"hosts": ["vault.dev.*"]}),
        ]
    )["unreachable"]
    expected = {
        "docs.acme.example": None,
        "vault.dev.acme.example": None,
        "vault.acme.example": "vault",
        "acme.example.rival.example": "listed",
        "": "listed",
    }
    assert {host: rule_against_host(denials, host) for host in expected} == expected


def test_what_an_admin_adds_to_a_starter_rule_is_their_own():
    assert not goes_beyond_starter(locks_of(STARTER_RULES))
    rule = deny("dotenv-files", when={"paths": [".env", "~/.envrc", "!*.example"]})
    locks = locks_of([rule])
    assert [(each["patterns"], each["is_starter"]) for each in locks["unreadable"]] == [
        ([".env", "!*.example"], True),
        (["~/.envrc", "!*.example"], False),
    ]
    assert goes_beyond_starter(locks)
