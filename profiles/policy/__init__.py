"""The one policy: pure functions from a resolved profile and a tool to allow, ask or deny."""

from profiles.policy.access import Access, Verdict, decide, decide_native, offered
from profiles.policy.widening import gains

__all__ = ["Access", "Verdict", "decide", "decide_native", "gains", "offered"]
