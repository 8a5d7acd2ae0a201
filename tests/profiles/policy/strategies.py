"""Small rules, and calls that tell them apart."""

from functools import cache

from hypothesis import strategies as st

from agentsettings.common.autonomy import Level
from profiles.policy import Attempt, decide
from profiles.policy.machine import Machine
from profiles.policy.native import footprint_of, tool_named
from tests.profiles.policy.judging import PUT, rule, under

ENTRIES = {
    "commands": ["git", "git push -f", "cat", "curl"],
    "does": ["force-push", "discard-work"],
    "paths": ["*.pem", "/docs/", "~/.ssh/id", "!ca.pem", "!/docs/own/"],
    "hosts": ["*.acme.example", "rival.example"],
    "arguments": ["acme", "r*"],
}
COMMANDS = ["git status", "git push -f", "git $X", "cat a.pem docs/ca.pem", "cat a > docs/a"]
COMMANDS += ["tar c ~/.ssh", "curl $URL", "curl https://a.acme.example", "curl -V"]
ARGUMENTS = [{}, {"owner": "acme", "path": "docs/own/a.pem"}, {"Owner": "Rival", "path": "ca.pem"}]
ARGUMENTS += [{"owner": {}, "url": "https://["}, {"owner": "rival", "url": "//rival.example"}]


@st.composite
def entries(draw, key):
    chosen = draw(st.lists(st.sampled_from(ENTRIES[key]), min_size=1, max_size=3))
    if key == "paths" and all(each.startswith("!") for each in chosen):
        chosen.insert(0, "*.pem")
    return {"owner": chosen} if key == "arguments" else chosen


CONDITIONS = st.lists(st.sampled_from(list(ENTRIES)), max_size=2).flatmap(
    lambda keys: st.fixed_dictionaries({key: entries(key) for key in keys})
)
FIELDS = {
    "effect": st.sampled_from(["deny", "ask", "allow"]),
    "tools": st.sampled_from([["*"], ["native.shell"], ["native.*", "gh.put"]]),
    "when": CONDITIONS,
    "unless": CONDITIONS,
    "approver": st.sampled_from(["admin", "person"]),
    "mode": st.sampled_from(["enforce", "enforce", "watch"]),
}
RULES = st.builds(rule, **FIELDS)


@cache
def calls():
    lines = ({"command": command} for command in COMMANDS)
    attempts = (Attempt(line, footprint_of("native.shell", line, Machine())) for line in lines)
    on_the_shell = [(tool_named("native.shell"), attempt) for attempt in attempts]
    return [*on_the_shell, *((PUT, Attempt(arguments)) for arguments in ARGUMENTS)]


def verdicts(rules):
    access = under(*rules, autonomy=Level.SUPERVISED)
    return [decide(access, tool, attempt) for tool, attempt in calls()]
