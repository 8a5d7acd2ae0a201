"""A held call's steps in the database.

It is opened with a request in the inbox. Once that is approved, one waiter claims the call, makes
it and settles it with the result. It is delivered when the agent has been told how it ended.
"""

import hashlib
import json
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from agentsettings.common import vault
from agentsettings.common.characters import storable
from agentsettings.common.masks import mask
from agentsettings.workspaces.access import lock_workspace
from agentsettings.workspaces.models import Team
from capabilities.tools import Tier
from governor.gateway.holds import closing
from governor.gateway.holds.kinds import NATIVE, STANDING_APPROVAL, Question, ToolApproval
from governor.gateway.judging import Call
from governor.gateway.models import HeldCall
from governor.inbox.models import Decision, Status
from governor.inbox.services import decision_raise, withdraw
from governor.runs.models import Run
from profiles.policy.footprint import EDIT, READ, SHELL, WEB
from profiles.policy.rules import Approver

ASKING_TOOL = "run.ask"
# A process renews its claim while it makes the call, so a claim that lapses means a crash.
# A decision's `awaited_until` is renewed in the same way.
CLAIM_LEASE = timedelta(seconds=20)
IN_PAUSED_WORKSPACE = ~Q(run__workspace__pause_reason="")
NATIVE_DEEDS = {
    SHELL: "run a command",
    READ: "read a file",
    EDIT: "edit a file",
    WEB: "use the web",
}


def undelivered(call: Call) -> HeldCall | None:
    """The hold of an identical earlier call, unless the agent has been told how that ended."""
    holds = HeldCall.objects.filter(run=call.session.run, fingerprint=_fingerprint(call))
    return holds.filter(delivered=False).select_related("decision").defer("result").first()


def open_hold(call: Call, shown: dict[str, Any], on_request: dict[str, Any]) -> HeldCall:
    """The call is made with the arguments of whoever waits for it, so they are not stored.

    Whoever decides sees `shown`, and can ask for `on_request`, in which less is masked.
    """
    run, tool, verdict = call.session.run, call.tool, call.verdict
    expires_at = timezone.now() + closing.lifetime()
    if tool.name == ASKING_TOOL:
        title = f"Run {run.pk} has a question"
        decision = decision_raise(Question, title, run=run, payload=shown, expires_at=expires_at)
    else:
        payload = {
            "tool": tool.name,
            "tier": NATIVE if call.is_native else tool.tier,
            "destructive": tool.destructive,
            "arguments": shown,
            "version": tool.version,
            "rule": storable(mask(verdict.rule, call.session.secrets)),
        }
        if verdict.by_rule:
            payload |= {
                "rule_name": verdict.rule_name,
                "reason": mask(verdict.remedy, call.session.secrets),
            } | _deciders(call)
        if tool.version:
            payload["script"] = call.arguments["name"]
        title = f"Run {run.pk} wants to {NATIVE_DEEDS.get(tool.name, f'call {tool.name}')}"
        sealed = "" if on_request == shown else vault.encrypt(json.dumps(on_request))
        decision = decision_raise(
            ToolApproval, title, run=run, payload=payload, sealed=sealed, expires_at=expires_at
        )
    return HeldCall.objects.create(
        decision=decision, run=run, tool=tool.name, fingerprint=_fingerprint(call)
    )


def has_same_deciders(call: Call, decision: Decision) -> bool:
    """Whether those who may decide the request are those whom the call would ask now."""
    now, then = _deciders(call), {"approver": Approver.ADMIN, "team_ids": []} | decision.payload
    return all(now.get(key, []) == then[key] for key in ("approver", "team_ids"))


def still_answers(approval: Decision, call: Call) -> bool:
    """Whether an approval holds for a call that asks, though rules may have changed since."""
    if call.is_for_person or has_same_deciders(call, approval):
        return True
    was_for_admins = approval.payload.get("approver", Approver.ADMIN) == Approver.ADMIN
    return was_for_admins and not call.verdict.teams


def _deciders(call: Call) -> dict[str, Any]:
    """Teams are kept by id, so that one which later takes the name of another gets no say."""
    verdict = call.verdict
    if not verdict.teams:
        return {"approver": verdict.approver}
    teams = Team.objects.filter(workspace=call.session.run.workspace_id, name__in=verdict.teams)
    ids = sorted(teams.values_list("pk", flat=True))
    # A machine that has yet to check in may name a team that is gone.
    approver = verdict.approver if len(ids) == len(verdict.teams) else Approver.ADMIN
    return {"approver": approver, "teams": list(verdict.teams), "team_ids": ids}


def supersede(hold: HeldCall, reason: str) -> None:
    """Withdraws a request that no longer fits its call. The workspace must be locked."""
    withdraw(Decision.objects.filter(pk=hold.pk), reason)
    closing.close(read(hold.pk))
    mark_delivered(hold.pk)


@transaction.atomic
def cancel(hold_id: int, reason: str) -> None:
    """Withdraws the request of a call that no longer waits, unless it has been decided."""
    lock_workspace(read(hold_id).decision.workspace_id)
    if (hold := read(hold_id)).decision.status == Status.PENDING:
        supersede(hold, reason)


def cancel_if_paused(hold_id: int) -> None:
    paused = _row(hold_id).filter(IN_PAUSED_WORKSPACE)
    if reason := paused.values_list("run__workspace__pause_reason", flat=True).first():
        cancel(hold_id, f"The workspace is paused: {reason}")


def standing_approver(call: Call) -> str | None:
    """Who approved the tool for the rest of the run, if anyone did within the hour."""
    tool = call.tool
    if tool.tier is Tier.DEPLOY or tool.destructive or call.verdict.by_rule:
        return None
    standing = HeldCall.objects.filter(
        run=call.session.run,
        tool=tool.name,
        covers_rest_of_run=True,
        decision__decided_at__gt=timezone.now() - STANDING_APPROVAL,
    )
    if tool.version:
        standing = standing.filter(decision__payload__version=tool.version)
    return standing.values_list("decision__decided_by", flat=True).first()


def count_pending(run: Run) -> int:
    return Decision.objects.pending().filter(run_id=run.pk, kind=ToolApproval.name).count()


@transaction.atomic
def mark_awaited(waiting: Collection[int], left: Collection[int] = ()) -> None:
    """Notes where an agent is waiting. It skips locked rows, so as not to deadlock a decision."""
    for ids, until in ((waiting, timezone.now() + CLAIM_LEASE), (left, None)):
        pending = Decision.objects.filter(pk__in=ids, status=Status.PENDING)
        free = list(pending.select_for_update(skip_locked=True).values_list("pk", flat=True))
        Decision.objects.filter(pk__in=free).update(awaited_until=until)


def ready_among(hold_ids: Collection[int]) -> list[int]:
    """The holds that are decided, expired or paused, except those whose call is being made now."""
    now = timezone.now()
    decided = ~Q(decision__status=Status.PENDING) | Q(decision__expires_at__lte=now)
    being_made = Q(result=None, claimed_until__gt=now)
    holds = HeldCall.objects.filter(decided | IN_PAUSED_WORKSPACE, pk__in=hold_ids).exclude(
        being_made
    )
    return list(holds.values_list("pk", flat=True))


def read(hold_id: int) -> HeldCall:
    return HeldCall.objects.select_related("decision").get(pk=hold_id)


def claim(hold_id: int) -> bool:
    unclaimed = _row(hold_id).filter(claimed_until=None)
    return bool(unclaimed.update(claimed_until=timezone.now() + CLAIM_LEASE))


def renew(hold_ids: Collection[int]) -> None:
    HeldCall.objects.filter(pk__in=hold_ids).update(claimed_until=timezone.now() + CLAIM_LEASE)


def settle(hold_id: int, result: str) -> None:
    _row(hold_id).update(result=result, is_closed=False)


def mark_delivered(hold_id: int) -> bool:
    """False if another request has been told already."""
    return bool(_row(hold_id).filter(delivered=False).update(delivered=True))


def forget_unmade(run: Run) -> None:
    """An ended run is going on. After a restore, its approvals may in truth have been spent."""
    HeldCall.objects.filter(run=run, claimed_until=None).update(delivered=True)


def forget_withdrawn(run: Run) -> None:
    """So that a requeued run asks again. What was approved or rejected still stands."""
    closing.close_those_of(run)
    HeldCall.objects.filter(run=run, decision__status=Status.WITHDRAWN).update(delivered=True)


def _row(hold_id: int) -> QuerySet[HeldCall]:
    return HeldCall.objects.filter(pk=hold_id)


def _fingerprint(call: Call) -> str:
    """Keyed, because a plain hash would let someone test guesses at a masked password."""
    digest = hashlib.sha256(json.dumps(call.identity, sort_keys=True).encode())
    return salted_hmac("held call", digest.hexdigest(), algorithm="sha256").hexdigest()
