"""The one policy: pure functions from a resolved profile and a tool to allow, ask or deny.

Nothing here imports Django, so a machine with no server on it can run the same code.
"""

from profiles.policy.access import (
    Access,
    Limit,
    Verdict,
    decide,
    decide_native,
    natives_offered,
    offered,
)
from profiles.policy.footprint import Attempt
from profiles.policy.widening import gains

__all__ = [
    "Access",
    "Attempt",
    "Limit",
    "Verdict",
    "decide",
    "decide_native",
    "gains",
    "natives_offered",
    "offered",
]
