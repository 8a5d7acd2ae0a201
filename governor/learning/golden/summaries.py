"""An audit's figures. None is "not measured", which is not zero."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from governor.inbox.models import Decision
from governor.learning.golden.models import Audit
from governor.learning.statistics.intervals import Rate, rate
from profiles.models import Profile


@dataclass(frozen=True)
class Summary:
    id: int
    pass_rate: Rate | None
    judge_agreement: Rate | None
    mean_cost: float | None
    priced_cases: int
    cases: int
    version: int
    finished_at: datetime | None


@dataclass(frozen=True)
class Comparison:
    current: Summary
    proposed: Summary


def summarise(audit: Audit) -> Summary:
    results = audit.results.all()
    costs = [each.cost for each in results if each.cost is not None]
    return Summary(
        id=audit.pk,
        pass_rate=_share(each.passed for each in results),
        judge_agreement=_share(each.judge_agrees for each in results),
        mean_cost=fmean(costs) if costs else None,
        priced_cases=len(costs),
        cases=len(results),
        version=audit.version,
        finished_at=audit.finished_at,
    )


def latest_summary(profile: Profile) -> Summary | None:
    """Of the profile itself, never of a proposal."""
    audit = profile.audits.filter(proposal=None).exclude(finished_at=None).first()
    return summarise(audit) if audit else None


def comparison(decision: Decision) -> Comparison | None:
    audit = decision.audits.first()
    if audit is None or audit.baseline is None:
        return None
    return Comparison(summarise(audit.baseline), summarise(audit))


def _share(verdicts: Iterable[bool | None]) -> Rate | None:
    counted = [verdict for verdict in verdicts if verdict is not None]
    return rate(sum(counted), len(counted))
