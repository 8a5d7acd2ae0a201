"""An audit's figures. None is "not measured", which is not zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from statistics import fmean

from governor.inbox.models import Decision
from governor.learning.models import Audit
from governor.learning.statistics import Rate, rate
from profiles.models import Profile


class AuditStatus(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    INCOMPLETE = "incomplete"
    """Fewer than half of its cases were counted, so it does not speak for the set."""


@dataclass(frozen=True)
class Summary:
    id: int
    status: AuditStatus
    pass_rate: Rate | None
    judge_agreement: Rate | None
    mean_cost: float | None
    priced_cases: int
    cases: int
    disputed_cases: int
    version: int
    finished_at: datetime | None


@dataclass(frozen=True)
class Comparison:
    current: Summary
    proposed: Summary


def summarise(audit: Audit) -> Summary:
    results = audit.results.all()
    costs = [each.cost for each in results if each.cost is not None]
    pass_rate = _share(each.verdict for each in results)
    return Summary(
        id=audit.pk,
        status=_status(audit, pass_rate.sample if pass_rate else 0, len(results)),
        pass_rate=pass_rate,
        judge_agreement=_share(each.judge_agrees for each in results),
        mean_cost=fmean(costs) if costs else None,
        priced_cases=len(costs),
        cases=len(results),
        disputed_cases=sum(each.is_disputed for each in results),
        version=audit.version,
        finished_at=audit.finished_at,
    )


def latest_summary(profile: Profile) -> Summary | None:
    """The last real measure of the profile itself, never of a proposal."""
    ended = profile.audits.filter(proposal=None, cancelled_by="").exclude(finished_at=None)
    summaries = map(summarise, ended.prefetch_related("results").iterator(chunk_size=5))
    return next((each for each in summaries if each.status is AuditStatus.FINISHED), None)


def comparison(decision: Decision) -> Comparison | None:
    audit = decision.audits.first()
    if audit is None or audit.baseline is None:
        return None
    return Comparison(summarise(audit.baseline), summarise(audit))


def _status(audit: Audit, counted: int, cases: int) -> AuditStatus:
    if audit.cancelled_by:
        return AuditStatus.CANCELLED
    if audit.finished_at is None:
        return AuditStatus.RUNNING
    return AuditStatus.FINISHED if counted * 2 >= cases else AuditStatus.INCOMPLETE


def _share(verdicts: Iterable[bool | None]) -> Rate | None:
    counted = [verdict for verdict in verdicts if verdict is not None]
    return rate(sum(counted), len(counted))
