"""Checking the log against its seals, a bounded stretch at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.chain.amending import is_accounted_for
from agentsettings.workspaces.chain.signing import (
    COLUMNS,
    ENTRY,
    Broken,
    Key,
    digest,
    entries_of,
    trusted_key,
)
from agentsettings.workspaces.models import AuditChain, AuditEvent, AuditSeal, Workspace

EVENTS_AT_ONCE = 10_000
SEALS_AT_ONCE = 2000
# Enough to name every event of a stretch. Only planted rows can pass it.
MOST_PROBLEMS = 2 * EVENTS_AT_ONCE

Kind = Literal["edited", "missing", "inserted", "seal", "chain", "head"]


@dataclass(frozen=True)
class Problem:
    kind: Kind
    message: str
    event: int | None = None
    seal: int | None = None


@dataclass
class Stretch:
    """`head` is that of the last seal that was checked.

    Send `next` as `after` to go on. It is null at the end of the chain.
    """

    problems: list[Problem] = field(default_factory=list)
    events: int = 0
    head: str | None = None
    next: int | None = None


@dataclass(frozen=True)
class Standing:
    """How far a log is sealed. It says nothing of whether the events still match."""

    began_at: datetime | None = None
    head: str | None = None
    sealed_through: int = 0
    newest_at: datetime | None = None
    expired_through: int = 0
    retention_days: int | None = None
    error: str = ""


def standing_of(workspace: Workspace) -> Standing:
    if (chain := AuditChain.objects.filter(workspace=workspace).first()) is None:
        return Standing()
    try:
        trusted_key(chain)
    except Broken as error:
        return Standing(error=str(error))
    return Standing(
        began_at=chain.began_at,
        head=f"{chain.last_number}:{chain.last_signature}" if chain.last_number else None,
        sealed_through=chain.sealed_through,
        newest_at=chain.newest_at,
        expired_through=chain.expired_through,
        retention_days=chain.retention_days,
    )


def verify(actor: Actor, *, after: int = 0, head: str = "") -> Stretch:
    """Checks the seals that follow number `after`, and that the chain passes through `head`."""
    actor.require(Right.MANAGE)
    stretch = _check(actor.workspace.pk, after, head)
    if stretch.problems:
        # The log is read with no lock, so an amendment or an expiry at that moment looks like one.
        earlier = set(stretch.problems)
        stretch = _check(actor.workspace.pk, after, head)
        if not earlier.issuperset(stretch.problems):
            stretch = _check(actor.workspace.pk, after, head)
    return stretch


def _check(workspace_id: int, after: int, head: str) -> Stretch:
    chain = AuditChain.objects.filter(workspace=workspace_id).select_related("workspace").first()
    if chain is None:
        message = "There is no chain. Either nothing has been sealed yet, or it was deleted."
        return Stretch([Problem("chain", message)])
    try:
        key = Key(chain)
    except Broken as error:
        return Stretch([Problem("chain", str(error))])
    stretch = Stretch()
    if not after:
        stretch.problems += _check_start(chain)
    if head:
        stretch.problems += _check_head(chain, head)
    if seals := _next_good_seals(chain, key, max(after, chain.expired_number), stretch):
        stretch.problems += islice(_check_events(key, seals), MOST_PROBLEMS)
        stretch.head = seals[-1].head
    return stretch


def _check_start(chain: AuditChain) -> Iterator[Problem]:
    try:
        trusted_key(chain)
    except Broken as error:
        yield Problem("chain", str(error))
        return
    if chain.retention_days != chain.workspace.audit_retention_days:
        yield Problem("chain", "The limit on keeping events was changed in the database.")
    log = AuditEvent.objects.filter(workspace=chain.workspace_id)
    too_old = log.filter(id__lte=chain.expired_through).values_list("id", flat=True)
    for event_id in too_old[:MOST_PROBLEMS]:
        yield Problem("inserted", f"Event {event_id} was inserted before the chain.", event_id)


def _check_head(chain: AuditChain, head: str) -> Iterator[Problem]:
    digits, _, signature = head.partition(":")
    number = int(digits)
    if number < chain.expired_number:
        yield Problem("head", f"Seal {number} has expired. Give a newer head.", seal=number)
    elif signature != _signature_of(chain, number):
        message = f"The chain does not pass through the head that you kept, seal {number}."
        yield Problem("head", f"{message} It was cut back, restored or begun again.", seal=number)


def _signature_of(chain: AuditChain, number: int) -> str | None:
    """That of the last seal to expire is still in the next seal, or else in the chain's record."""
    seals = AuditSeal.objects.filter(workspace=chain.workspace_id, number__lte=chain.last_number)
    if number > chain.expired_number:
        return seals.filter(number=number).values_list("signature", flat=True).first()
    if number == chain.last_number:
        return chain.last_signature
    return seals.filter(number=number + 1).values_list("previous", flat=True).first()


def _next_good_seals(chain: AuditChain, key: Key, after: int, stretch: Stretch) -> list[AuditSeal]:
    """An unbroken run of seals. Notes any bad ones before it, and where the next stretch starts."""
    seals = AuditSeal.objects.filter(workspace=chain.workspace_id, number__lte=chain.last_number)
    previous = seals.filter(number=after).first()
    if previous and previous.signature != key.for_seal(previous):
        previous = None
    good: list[AuditSeal] = []
    for seal in seals.filter(number__gt=after)[:SEALS_AT_ONCE].iterator(20):
        faults = [_missing(after + 1, seal.number - 1)] if seal.number > after + 1 else []
        is_ours = seal.signature == key.for_seal(seal)
        follows = faults or previous is None or seal.previous == previous.signature
        fits_end = seal.number < chain.last_number or seal.signature == chain.last_signature
        if not (is_ours and follows and fits_end):
            how = "does not belong to this chain" if is_ours else "was edited"
            message = f"Seal {seal.number} {how}, so its events cannot be checked."
            faults.append(Problem("seal", message, seal=seal.number))
        if (faults and good) or stretch.events >= EVENTS_AT_ONCE:
            stretch.next = after
            return good
        stretch.problems += faults
        after, previous = seal.number, seal if is_ours else None
        if is_ours and follows and fits_end:
            good.append(seal)
            stretch.events += len(seal.entries) // ENTRY.size
    if seals.filter(number__gt=after).exists():
        stretch.next = after
    elif after < chain.last_number:
        stretch.problems.append(_missing(after + 1, chain.last_number))
    return good


def _missing(first: int, last: int) -> Problem:
    which = f"Seal {first} is" if first == last else f"Seals {first} to {last} are"
    return Problem("seal", f"{which} missing, and retention did not delete them.", seal=first)


def _check_events(key: Key, seals: list[AuditSeal]) -> Iterator[Problem]:
    sealed = {event_id: each for seal in seals for event_id, each in entries_of(seal).items()}
    first, last, workspace_id = seals[0].after_id + 1, seals[-1].last_id, seals[0].workspace_id
    amendments: defaultdict[int, list[Any]] = defaultdict(list)
    # Not filtered by workspace or ordered, so that the database has only their index to choose.
    amending = AuditEvent.objects.filter(amends__range=(first, last)).order_by()
    for each in sorted(amending.only("workspace", "amends", "detail"), key=lambda each: each.pk):
        if each.amends and each.workspace_id == workspace_id:
            amendments[each.amends].append(each.detail)
    events = AuditEvent.objects.filter(workspace=workspace_id, id__range=(first, last))
    for event in events.order_by("id").values(*COLUMNS).iterator(500):
        event_id = event["id"]
        if (as_sealed := sealed.pop(event_id, None)) is None:
            yield Problem("inserted", f"Event {event_id} was inserted.", event_id)
        elif not is_accounted_for(key, as_sealed, digest(event), amendments.get(event_id, ())):
            yield Problem("edited", f"Event {event_id} was edited.", event_id)
    for event_id in sealed:
        yield Problem("missing", f"Event {event_id} is missing.", event_id)
