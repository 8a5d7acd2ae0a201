"""What a run says as it goes, and how it ends. The server shares these words."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal

# Of a screenshot, in pixels. Models scale anything larger down.
LONGEST_SIDE = 1_568
# Of a run's model requests. Any more are priced from the run's totals.
MAX_REQUESTS = 2_000
REQUESTS_PER_BEAT = 100


class Failure(StrEnum):
    AGENT = "agent"
    TURNS = "turns"
    TIMEOUT = "timeout"
    QUOTA = "quota"
    PROVIDER = "provider"
    LAUNCH = "launch"
    ABANDONED = "abandoned"


LineKind = Literal["message", "tool", "notice"]


@dataclass(frozen=True)
class Line:
    kind: LineKind
    text: str


@dataclass(frozen=True)
class Request:
    """One call to a model. Its size decides its rates, so a run is priced request by request."""

    model: str = ""
    """Empty is the plan's."""
    input_tokens: int = 0
    """Cache reads and writes included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """Those of the writes that are kept for an hour, which cost more."""


@dataclass(frozen=True)
class Outcome:
    """The body of `POST /runs/{id}/finish`. None means that the CLI did not say."""

    status: Literal["succeeded", "failed", "blocked", "cancelled"]
    failure: Failure | None = None
    reason: str = ""
    answer: str = ""
    diff: str = ""
    branch: str = ""
    pull_request_body: str = ""
    pull_request_url: str = ""
    matched_globs: list[str] = field(default_factory=list)
    turns: int | None = None
    input_tokens: int | None = None
    """Cached ones included."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    requests: list[Request] = field(default_factory=list)

    @classmethod
    def using(cls, requests: list[Request]) -> "Outcome":
        """A success that made these requests."""
        return cls(
            "succeeded",
            turns=len(requests),
            input_tokens=sum(request.input_tokens for request in requests),
            cached_tokens=sum(request.cached_tokens for request in requests),
            output_tokens=sum(request.output_tokens for request in requests),
            requests=requests[:MAX_REQUESTS],
        )

    def failed(self, failure: Failure, reason: str) -> "Outcome":
        return replace(self, status="failed", failure=failure, reason=reason)

    def with_artifact(self, committed: str, plan: dict[str, Any]) -> "Outcome":
        """Corrected by what the agent committed as its answer, or failed to."""
        if committed:
            return replace(self, answer=committed)
        if self.status == "succeeded" and (path := plan.get("required_artifact")):
            reason = f"It is a foreground run, and never committed {path}."
            return self.failed(Failure.AGENT, reason)
        return self

    def after(self, earlier: "Outcome") -> "Outcome":
        """This attempt's outcome, with an earlier attempt's usage added."""
        totals: dict[str, Any] = {
            name: sum(figures)
            for name in ("turns", "input_tokens", "cached_tokens", "output_tokens", "cost_usd")
            if (
                figures := [f for each in (self, earlier) if (f := getattr(each, name)) is not None]
            )
        }
        if any(each.cost_usd is None and each.output_tokens for each in (self, earlier)):
            totals["cost_usd"] = None  # Part of a cost is no cost: the server estimates it all.
        requests = [*earlier.requests, *self.requests][:MAX_REQUESTS]
        return replace(self, requests=requests, **totals)
