"""The life of a held call in the database: opened, decided, claimed, settled, delivered."""

import hashlib
import json
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from capabilities.tools import Tier, Tool
from governor.gateway.holds.kinds import Question, ToolApproval
from governor.gateway.models import HeldCall
from governor.inbox.models import Status
from governor.inbox.services import decision_raise
from governor.runs.models import Run

ASKING_TOOL = "run.ask"
# A worker renews its claims while it makes their calls, so one that lapses means a crash.
CLAIM_LEASE = timedelta(seconds=20)


def lifetime() -> timedelta:
    return timedelta(minutes=settings.APPROVAL_MINUTES)


def undelivered(run: Run, tool: Tool, arguments: dict[str, Any]) -> HeldCall | None:
    """What an identical earlier call is, or was, waiting for."""
    fingerprint = _fingerprint(tool, arguments)
    return HeldCall.objects.filter(run=run, fingerprint=fingerprint, delivered=False).first()


def open_hold(
    run: Run, tool: Tool, arguments: dict[str, Any], shown: dict[str, Any], rule: str
) -> HeldCall:
    expires_at = timezone.now() + lifetime()
    if tool.name == ASKING_TOOL:
        title = f"Run {run.pk} has a question"
        decision = decision_raise(
            Question, title, run=run, payload=arguments, expires_at=expires_at
        )
    else:
        payload = {
            "tool": tool.name,
            "tier": tool.tier,
            "destructive": tool.destructive,
            "arguments": shown,
            "version": tool.version,
            "rule": rule,
        }
        title = f"Run {run.pk} wants to call {tool.name}"
        if tool.native:
            title = f"Run {run.pk} wants to use its {tool.native} tool"
            payload |= {
                "tool": arguments["tool_name"],
                "tier": "native",
                "arguments": arguments["input"],
            }
        decision = decision_raise(
            ToolApproval, title, run=run, payload=payload, expires_at=expires_at
        )
    return HeldCall.objects.create(
        decision=decision, run=run, tool=tool.name, fingerprint=_fingerprint(tool, arguments)
    )


def standing_approver(run: Run, tool: Tool) -> str | None:
    """Who approved the tool for the rest of the run, if anyone did."""
    if tool.tier is Tier.DEPLOY:
        return None
    standing = HeldCall.objects.filter(run=run, tool=tool.name, covers_rest_of_run=True)
    if tool.version:
        standing = standing.filter(decision__payload__version=tool.version)
    return standing.values_list("decision__decided_by", flat=True).first()


def ready_among(hold_ids: Collection[int]) -> list[int]:
    """Those that a waiter has something to do about."""
    now = timezone.now()
    decided = ~Q(decision__status=Status.PENDING) | Q(decision__expires_at__lte=now)
    being_made = Q(result=None, claimed_until__gt=now)
    holds = HeldCall.objects.filter(decided, pk__in=hold_ids).exclude(being_made)
    return list(holds.values_list("pk", flat=True))


def read(hold_id: int) -> HeldCall:
    return HeldCall.objects.select_related("decision").get(pk=hold_id)


def claim(hold_id: int) -> bool:
    unclaimed = _hold(hold_id).filter(claimed_until=None)
    return bool(unclaimed.update(claimed_until=timezone.now() + CLAIM_LEASE))


def renew(hold_ids: Collection[int]) -> None:
    HeldCall.objects.filter(pk__in=hold_ids).update(claimed_until=timezone.now() + CLAIM_LEASE)


def settle(hold_id: int, result: str) -> None:
    _hold(hold_id).update(result=result)


def mark_delivered(hold_id: int) -> None:
    _hold(hold_id).update(delivered=True)


def forget_withdrawn(run: Run) -> None:
    """So that the run's next attempt asks anew. It still meets what was decided."""
    HeldCall.objects.filter(run=run, decision__status=Status.WITHDRAWN).update(delivered=True)


def _hold(hold_id: int) -> QuerySet[HeldCall]:
    return HeldCall.objects.filter(pk=hold_id)


def _fingerprint(tool: Tool, arguments: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([tool.name, arguments], sort_keys=True).encode()).hexdigest()
