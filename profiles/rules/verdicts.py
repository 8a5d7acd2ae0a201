"""The reason for a verdict, as sentences for a page.

The audit log, the API and machines keep the policy's own short wording. So this reads that text,
which also covers events that were stored long ago.
"""

import re

from agentsettings.common.autonomy import NO_SUCH_TOOL
from profiles.policy.access import BESIDE_AGENT

VERBS = {"allow": "allows", "ask": "asks about", "deny": "refuses"}
KINDS = {
    "ops": "ops calls",
    "destructive": "destructive calls",
    "scaffold": "scaffold calls",
    "deploy": "deploy calls",
    "native": "edits and shell commands",
}
EFFECT = f"(?P<effect>{'|'.join(VERBS)})"
KIND = f"(?P<kind>{'|'.join(KINDS)})"
NATIVE = "native tool"

# Each clause that the policy writes, and its sentence.
CLAUSES = {
    NATIVE: "The profile's native tools include it.",
    "not among the profile's native tools": "The profile's native tools do not include it.",
    "baseline, which always applies": "Every run has this tool.",
    "no rule stops it": "No rule stops it.",
    NO_SUCH_TOOL: "There is no such tool.",
    BESIDE_AGENT: "It runs on the agent's machine, so only runs that start its server have it.",
    "deploy calls always wait for a person": "Deploy calls always wait for a person.",
    r"(?P<grant>\S+\.\S+) from (?P<origin>(the|both) .+)": "Granted as {grant} by {origin}.",
    r"not granted by (?P<origin>.+)": "Not granted by {origin}.",
    r"left out by (?P<origin>.+)": "Left out by {origin}.",
    rf"the rule (?P<name>\S+) says {EFFECT}": "The rule {name} {verb} this call.",
    r"the rule (?P<name>\S+) allows it": "The rule {name} allows this call without asking.",
    r"the rule (?P<name>\S+) may apply, which cannot be told before the call runs": (
        "The rule {name} may apply. That cannot be told before the call runs."
    ),
    rf"(?P<level>\w+) autonomy \((?P<origin>[\w ]+)\) says {EFFECT} for {KIND}": (
        "The {origin}'s autonomy level, {level}, {verb} {kind}."
    ),
    rf"the {KIND} override says {EFFECT} \(set on the (?P<origin>[\w ]+)\)": (
        "An override on the {origin} {verb} {kind}."
    ),
}


def in_plain_words(reason: str) -> str:
    """Any other text, such as an error or the reason for a pause, comes back as it was."""
    # What follows "native tool" says more, so that clause is worded only when it stands alone.
    sentences = [_sentence(clause) for clause in reason.removeprefix(f"{NATIVE}; ").split("; ")]
    return " ".join(sentences) if all(sentences) else reason


def _sentence(clause: str) -> str:
    for pattern, sentence in CLAUSES.items():
        if match := re.fullmatch(pattern, clause):
            parts = match.groupdict("")
            parts["verb"] = VERBS.get(parts.get("effect", ""), "")
            parts["kind"] = KINDS.get(parts.get("kind", ""), "")
            parts["level"] = parts.get("level", "").title()
            return sentence.format_map(parts)
    return ""
